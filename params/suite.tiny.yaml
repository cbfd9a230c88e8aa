tasks: [cartpole]
common: {max_frames: 300, validation_share: null, validation_episodes: 2}
test_episodes: 2
