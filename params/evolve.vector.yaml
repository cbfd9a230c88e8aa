# What `evolve` changes where there is no picture, on top of evolve.other.yaml. docs/recipes.md explains it.
model: sine
features: 256
dense_scale: 0.7
reservoir: 32
input_scale: 0.5
spectral_radius: 0.6
squashing: clip

episodes: 4
generation_frames: 2000
shared_tracks: false
sigma: 0.8
noise_rate: 0.25
step_size: 0.32
step_decay: 50
half_life: null
discount: 0.995
trace_decay: 0.9
damping: 0.5
critic_damping: 0.003
early_damping: 1500
critic_features: 256
memory: 0.6
pull_back: 0.3
averaging: 0.6
curiosity: 50

generations: 1000000
plateau: 60
batch_size: 32
validate_every: 1
validation_share: 0.2
validation_episodes: 16
