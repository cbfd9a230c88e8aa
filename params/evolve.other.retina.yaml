# What `evolve` changes for its own model of pictures, on top of evolve.other.yaml. docs/recipes.md explains it.
features: 256
dense_scale: 0.7
reservoir: 0
squashing: clip

episodes: 4
generation_frames: 2000
shared_tracks: false
sigma: 0.8
noise_rate: 0.25
step_size: 0.25
step_decay: 100
half_life: null
discount: 0.98
trace_decay: 0.9
damping: 0.5
critic_damping: 0.003
critic_features: 256
memory: 0.6
pull_back: 0.3
averaging: 0.7
curiosity: 50

generations: 1000000
plateau: 60
validate_every: 1
validation_share: 0.2
validation_episodes: 16
