recipe: evolve
test_episodes: 100
