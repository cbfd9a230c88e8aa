# A cheap model, on a hundredth of a long run's frames: under a minute a run on one core.
common: {model: dense_esn, image_size: 32, features: 192, reservoir: 192, covariance: diagonal, episodes: 2,
  max_steps: 600, patience: 60, sigma: 0.5, mean_step: 1, slowing: 180, running_mean: 0.7,
  precision: int16, validate_every: 10, validation_episodes: 32}
variants:
  the preset: {}
  sigma halved: {sigma: 0.25}
  sigma doubled: {sigma: 1.0}
  plain reading: {scaling: fixed, dense_scale: 0.06, input_scale: 0.06, leak_rate: 0.8, whiten: null, sigma: 0.3,
    first_bias: null, logit_spreads: null, mirrored: false, shared_tracks: false, slowing: null, running_mean: 0}
  not whitened: {whiten: null, sigma: 0.3}
  plain weight scales: {scaling: fixed, dense_scale: 0.06, input_scale: 0.06, leak_rate: 0.8}
  logits alike: {first_bias: null, logit_spreads: null, sigma: 0.35}
  not mirrored: {mirrored: false}
  own tracks: {shared_tracks: false}
seeds: [1, 2]
generations: 40
