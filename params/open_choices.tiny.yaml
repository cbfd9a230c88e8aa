common: {model: dense, image_size: 16, features: 8, max_steps: 20, population: 4, episodes: 1, validation_episodes: 1}
variants: {base: {}, sigma 0.3: {sigma: 0.3}}
generations: 2
workers: 1
