# Finer sine units, and nothing to hold back a sharp policy.
recipe: evolve
env: Acrobot-v1
dense_scale: 2
advantage_limit: 100
pull_back: 0
