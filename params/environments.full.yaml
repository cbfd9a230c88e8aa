common: {recipe: evolve, seed: 0}
tasks:
  CartPole, reservoir: {env: factory/cartpole_without_velocities}
  CartPole, no reservoir: {env: factory/cartpole_without_velocities, reservoir: 0}
  Take cover: {env: VizdoomTakeCover-v1, model: rcrc, frame_skip: 3, damping: 5, generations: 180}
  Ms. Pac-Man: {env: ALE/MsPacman-v5, model: rcrc, frame_skip: 4, damping: 0.5, episodes: 8, validation_episodes: 8,
    validate_every: 5, generations: 5}
test_episodes: 100
