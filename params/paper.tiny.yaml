common: {filters: [2], kernels: [4], strides: [2], image_size: 16, features: 8, reservoir: 16,
  population: 2, episodes: 1, validation_episodes: 1, env_kwargs: {max_episode_steps: 10}}
generations: 2
test_episodes: 1
workers: 1
