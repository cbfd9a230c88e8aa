common: {model: dense_esn, image_size: 16, features: 8, reservoir: 16, max_steps: 20, generations: 2,
  population: 2, episodes: 1, validation_episodes: 1}
variants:
  evolve: {recipe: evolve, env_kwargs: {max_episode_steps: 20}}
  imitate: {recipe: imitate, teacher_generations: 1}
test_episodes: 1
workers: 1
