# Reward alone: no teacher and no access to a simulator's state. docs/recipes.md explains each line.
# evolve.car_racing.yaml, or else evolve.other.yaml, goes on top.
recipe: evolve
search: gradient

# For the paper's models.
scaling: fan_in
conv_scale: 2.0
dense_scale: 1.0
input_scale: 2.5
leak_rate: 0.6
spectral_radius: 0.8

population: 2
shared_tracks: true
sigma: 0.3
step_size: 0.4
half_life: 60
trace_decay: 0.95
advantage_limit: 3
averaging: 0.85
