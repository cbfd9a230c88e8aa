# The base is `evolve` on dense_esn. `dense` does not get that model's values, so they are repeated.
common: {model: dense_esn}
variants:
  evolve: {}
  no drought cost: {drought_cost: 0}
  no replay: {replay: 0}
  no early stop: {patience: null}
  no frame skip: {frame_skip: 1}
  no averaging: {averaging: 0}
  no smoothing: {smoothing: 0}
  no first bias: {initial_logits: null}
  equal noise: {noise_shape: null}
  no reservoir: {model: dense, image_size: 32, features: 256, smoothing: 20}
  paper weight scales: {scaling: fixed, dense_scale: 0.06, input_scale: 0.06}
seeds: [0]
frames: 1000000
episodes: 128
