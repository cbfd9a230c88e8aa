# What `evolve` changes for the retina on ViZDoom, on top of evolve.doom.yaml. docs/recipes.md explains it.
stickiness: 2.5
damping: 5
smoothing: 2
step_size: 0.15
averaging: 0.9
validation_episodes: 64
validation_share: 0.15
plateau: 200
