# Reward alone: no teacher and no access to the simulator's state. docs/recipes.md explains each line.
recipe: evolve
model: rcrc
scaling: fan_in
conv_scale: 2.0
dense_scale: 1.0
input_scale: 2.5
leak_rate: 0.6
spectral_radius: 0.8

search: gradient
generations: 100
population: 2
episodes: 32
shared_tracks: true
sigma: 0.3
step_size: 0.4
half_life: 60
trace_decay: 0.95
damping: 0.3
averaging: 0.85
validate_every: 20
validation_episodes: 128

# For CarRacing. Another env does not inherit these.
frame_skip: 3
patience: 100
smoothing: 10
replay: 0.4
drought_frames: 4
drought_cost: 8
initial_logits: [0, -0.8, -0.1]
noise_shape: [0.9, 2.5, 0.4]
