seeds: [0, 1]
common: {model: dense_esn, image_size: 32, features: 64, reservoir: 64,
  smoothing: 0, damping: 0.5, noise_shape: [1.1, 2.5, 0.4]}
counts: [1, 2, 4]
frames: 400000
episodes: 64
workers: 0
watcher: {model: rcrc}
tracks: 36
horizon: 50
maze_seeds: [0, 1, 2]
conditions: [[0.1, 0], [0.1, 0.25], [0.1, 0.5], [0.6, 0], [1.0, 0]]
walks: 1000
units: 200
