# Needs the extra `ppo`.
tasks: [control, memory, popgym, unseen]
seeds: [0, 1, 2]
peers: {stable_baselines3: [control, memory, popgym]}
patience: {default: 20}
