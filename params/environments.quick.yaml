common: {recipe: evolve, seed: 0, generations: 10, validate_every: 5}
test_episodes: 20
