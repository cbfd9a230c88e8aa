recipe: evolve
changes: {generations: 60, validate_every: 20, validation_episodes: 64}
test_episodes: 30
