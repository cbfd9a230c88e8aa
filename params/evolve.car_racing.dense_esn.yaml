# What `evolve` changes for dense_esn on CarRacing, on top of evolve.car_racing.yaml.
image_size: 32
features: 256
reservoir: 256
smoothing: 20
generations: 120
validate_every: 15
