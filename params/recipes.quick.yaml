common: {model: dense_esn, image_size: 32, features: 256, reservoir: 256, validation_episodes: 16}
variants:
  evolve: {recipe: evolve, generations: 12, validate_every: 3}
  imitate: {recipe: imitate, teacher_generations: 50, generations: 6, validate_every: 2}
test_episodes: 4
