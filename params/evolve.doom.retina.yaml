# What `evolve` changes for the retina on ViZDoom, on top of evolve.doom.yaml. docs/recipes.md explains it.
retina_readings: 48
retina_products: true
features: 32

stickiness: 1.5
discount: 0.96
trace_decay: 1
damping: 2
smoothing: 1
step_size: 0.2
memory: 0.9
critic_features: 64
critic_damping: 0.1
pull_back: 0.03
averaging: 0.9

validation_episodes: 128
validation_share: 0.08
plateau: 400
