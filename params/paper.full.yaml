# sigma is the best of those that open_choices tried. A batch of 64 suits two cores; halve it for four.
common: {sigma: 0.3, precision: int16, batch_size: 64, validate_every: 20, validation_episodes: 64}
generations: 400
with_teacher: true
test_episodes: 100
