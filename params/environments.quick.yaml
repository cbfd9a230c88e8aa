common: {recipe: evolve, seed: 0, max_frames: 50000}
test_episodes: 20
