recipe: evolve
changes: {generations: 50, validation_episodes: 64}
test_episodes: 30
