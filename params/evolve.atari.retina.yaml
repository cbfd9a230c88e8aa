# What `evolve` changes for the retina on Atari, on top of evolve.other.retina.yaml. docs/recipes.md explains it.
episodes: 2
damping: 0.25
trace_decay: 0.93
critic_features: 512
averaging: 0.85
validation_episodes: 8
validation_share: 0.1
plateau: 200
