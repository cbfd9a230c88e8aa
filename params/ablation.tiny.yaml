common: {model: dense, image_size: 16, features: 8, max_steps: 20, population: 2, episodes: 1}
variants: {evolve: {}, cma: {search: cma, components: 2}}
frames: 100
episodes: 2
workers: 1
