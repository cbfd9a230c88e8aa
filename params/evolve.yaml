# Reward alone: no teacher and no access to the simulator's state. docs/recipes.md explains each line.
recipe: evolve
model: rcrc
scaling: fan_in
conv_scale: 2.5
dense_scale: 1.0
input_scale: 3.0
leak_rate: 0.6
spectral_radius: 0.8

search: gradient
generations: 200
population: 4
episodes: 16
shared_tracks: true
sigma: 0.3
step_size: 0.3
half_life: 50
validate_every: 20
validation_episodes: 64

# For CarRacing. Another env does not inherit these.
frame_skip: 4
patience: 40
drought_frames: 5
drought_cost: 5
initial_logits: [0, -1, -0.5]
noise_shape: [1, 1.6, 1]
