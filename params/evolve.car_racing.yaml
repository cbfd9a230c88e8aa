# What `evolve` adds for CarRacing. docs/recipes.md explains each line.
model: retina
generations: 100
episodes: 32
damping: 0.3
validate_every: 20
validation_episodes: 128
frame_skip: 3
patience: 100
smoothing: 10
replay: 0.4
drought_frames: 4
drought_cost: 8
initial_logits: [0, -0.8, -0.1]
noise_shape: [0.9, 2.5, 0.4]
