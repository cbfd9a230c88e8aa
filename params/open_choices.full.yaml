# The full model, on a fortieth of a long run's frames: 10 to 17 minutes a variant on one core.
common: {episodes: 2, patience: 50, precision: int16, validate_every: 100, validation_episodes: 64}
variants:
  preset: {}
  sigma 0.03: {sigma: 0.03}
  sigma 0.3: {sigma: 0.3}
  two-point rule: {step_size_rule: tpa}
  fan-in scales: {scaling: fan_in, conv_scale: 2.0, dense_scale: 1.0, input_scale: 1.0}
  small kernels: {kernels: [4, 4, 4], padding: valid}
generations: 100
