models: [rcrc, visual, dense, world, vae]
common: {}
changes: {world: {generations: 250}, vae: {generations: 100}}
plain:
  plain rcrc: {model: rcrc, sigma: 0.3, precision: int16, batch_size: 64, validate_every: 20, validation_episodes: 64}
  plain visual: {model: visual, sigma: 0.3, precision: int16, batch_size: 64, validate_every: 20, validation_episodes: 64}
  plain dense: {model: dense, sigma: 0.3, precision: int16, batch_size: 64, validate_every: 20, validation_episodes: 64}
generations: 400
with_teacher: true
timed_generations: 2
test_episodes: 100
