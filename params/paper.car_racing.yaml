# Our choices, where the paper is silent. docs/departures.md explains each line.
scaling: fan_in
conv_scale: 2.0
dense_scale: 1.0
input_scale: 2.5
leak_rate: 0.6

whiten: 48
survey_patience: 30
first_bias: [0, -0.4, -0.15]
logit_spreads: [0.5, 1.4, 0.28]
sigma: 0.55
mirrored: true
shared_tracks: true
mean_step: 0.5
slowing: 220
running_mean: 0.97

precision: int8
batch_size: 128
validate_every: 40
validation_episodes: 128
