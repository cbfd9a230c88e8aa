# Uses a teacher that reads the simulator's true state. The student sees only pixels.
recipe: imitate
model: rcrc
scaling: fan_in
conv_scale: 2.5
dense_scale: 1.0
input_scale: 3.0
leak_rate: 0.6
spectral_radius: 0.8
frame_skip: 2

teacher_generations: 200
generations: 10
population: 48
episodes: 1
sigma: 0.05
patience: 50
validate_every: 5
validation_episodes: 64
