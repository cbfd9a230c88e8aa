# What `evolve` changes for the retina on Atari, on top of evolve.other.retina.yaml. docs/recipes.md explains it.
max_steps: 10000
retina_readings: 128
episodes: 2
damping: 0.4
critic_features: 512
averaging: 0.85
validation_episodes: 8
validation_share: 0.1
plateau: 200
