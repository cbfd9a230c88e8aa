# What `evolve` changes for the retina on CarRacing, on top of evolve.car_racing.yaml.
retina_readings: 128
features: 256
dense_scale: 0.7
reservoir: 0
critic_features: 256
critic_damping: 0.01
damping: 0.5
advantage_limit: 5
noise_shape: [0.8, 2.5, 0.4]
initial_logits: [0, -0.6, -0.15]
