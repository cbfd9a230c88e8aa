# Uses a teacher that reads the simulator's true state; the student sees only pixels.
# docs/recipes.md explains each line.
recipe: imitate
model: rcrc
scaling: fan_in
conv_scale: 2.0
dense_scale: 1.0
input_scale: 2.5
leak_rate: 0.6
spectral_radius: 0.8
frame_skip: 2

teacher_generations: 200
generations: 24
population: 48
episodes: 1
sigma: 0.05
replay: 0.5
patience: 50
validate_every: 8
validation_episodes: 128

# These act only after polish_after.
search: gradient
step_size: 0.1
trace_decay: 0.95
noise_shape: [1, 3, 0.7]
drought_frames: 4
drought_cost: 8
