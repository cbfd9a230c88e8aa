# rcrc sweep params/sweep-example.yaml --out outputs/runs/sweep
# Two variants at two step sizes on three seeds: 12 short runs. docs/sweeps.md explains the format.
recipe: evolve
env: CartPole-v1
reservoir: 32
max_steps: 100
generations: 8
episodes: 4
validate_every: 2
validation_episodes: 4

seeds: [0, 1, 2]
grid:
  step_size: [0.1, 1]
variants:
  reservoir: {model: dense_esn}
  no reservoir: {model: dense}
