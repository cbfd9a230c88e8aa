common: {model: dense_esn, image_size: 16, features: 8, reservoir: 8, sparsity: 0.5, max_steps: 66, episodes: 1}
frames: 100
episodes: 1
watcher: {model: dense_esn, image_size: 16, features: 8, reservoir: 8, sparsity: 0.5}
tracks: 2
horizon: 2
walks: 20
units: 16
