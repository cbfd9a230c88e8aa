common: {validate_every: 20, validation_episodes: 128}
generations: 400
with_teacher: true
test_episodes: 100
