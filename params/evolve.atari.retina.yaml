# What `evolve` changes for the retina on Atari, on top of evolve.other.retina.yaml. docs/recipes.md explains it.
max_steps: 10000
retina_readings: 128
features: 32

episodes: 2
discount: 0.97
trace_decay: 1
damping: 0.4
step_size: 0.3
critic_features: 128
averaging: 0.85

validation_episodes: 8
validation_share: 0.1
plateau: 200
