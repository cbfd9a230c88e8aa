common: {model: dense_esn, image_size: 32, features: 256, reservoir: 256,
  smoothing: 0, damping: 0.5, noise_shape: [1.1, 2.5, 0.4]}
variants:
  evolve: {}
  no drought cost: {drought_cost: 0}
  no replay: {replay: 0}
  no early stop: {patience: null}
  no frame skip: {frame_skip: 1}
  no averaging: {averaging: 0}
  no first bias: {initial_logits: null}
  equal noise: {noise_shape: null}
  no reservoir: {model: dense}
  paper weight scales: {scaling: fixed, dense_scale: 0.06, input_scale: 0.06}
  cma whitened: {search: cma, components: 64, population: 48, episodes: 2, sigma: 0.06, patience: 40, replay: 0}
  cma raw: {search: cma, covariance: diagonal, population: 16, episodes: 8, sigma: 0.1, patience: 40, replay: 0}
seeds: [0]
frames: 1000000
episodes: 128
