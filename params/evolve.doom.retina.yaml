# What `evolve` changes for the retina on ViZDoom, on top of evolve.doom.yaml. docs/recipes.md explains it.
stickiness: 3.5
damping: 15
smoothing: 2
step_size: 0.1
memory: 0.9
critic_damping: 0.1
pull_back: 0.03
averaging: 0.9
validation_episodes: 64
validation_share: 0.15
plateau: 200
