# What `evolve` changes for its own model of CarRacing, on top of evolve.car_racing.yaml.
image_size: 32
retina_patterns: 12
retina_readings: 192
retina_focus: 12
features: 192
reservoir: 0

initial_logits: [0, -0.6, -0.15]
noise_shape: [1.1, 3, 0.5]
half_life: null
step_size: 0.35
step_decay: 25
damping: 0.5
critic_features: 192
critic_damping: 0.01
advantage_limit: 10
drought_cost: 15
enough_reward: 930
averaging: 0.93

generations: 325
validate_every: 25
validation_episodes: 192
