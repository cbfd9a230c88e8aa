common: {recipe: evolve, reservoir: 16, generations: 1, episodes: 1, validation_episodes: 1}
tasks:
  CartPole: {env: factory/cartpole_without_velocities}
test_episodes: 2
workers: 1
