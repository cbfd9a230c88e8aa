# Each run is 5 million frames of the full model: about an hour on two cores, or less with small kernels.
common: {validate_every: 20, validation_episodes: 128}
variants:
  preset: {}
  sigma 0.03: {sigma: 0.03}
  sigma 0.3: {sigma: 0.3}
  two-point rule: {step_size_rule: tpa}
  fan-in scales: {scaling: fan_in, conv_scale: 2.0, dense_scale: 1.0, input_scale: 1.0}
  small kernels: {kernels: [4, 4, 4], padding: valid}
  shared tracks: {shared_tracks: true}
generations: 40
