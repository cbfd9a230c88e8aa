common: {model: dense, image_size: 16, features: 8, max_steps: 20, population: 4, episodes: 1, validation_episodes: 1}
variants: {preset: {}, two-point rule: {step_size_rule: tpa}}
generations: 2
workers: 1
