# What `evolve` changes for the retina in random colours, on top of evolve.car_racing.retina.yaml.
retina_sees: outlines
image_size: 64
retina_patterns: 8
retina_readings: 128
retina_focus: null
features: 256
dense_scale: 0.7

noise_shape: [0.8, 2.5, 0.4]
half_life: 60
step_size: 0.4
step_decay: null
critic_features: 256
advantage_limit: 5
drought_cost: 8
enough_reward: null
replay: 0.25
averaging: 0.85

generations: 100
validate_every: 10
validation_episodes: 128
