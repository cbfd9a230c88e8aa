recipe: paper
env_kwargs: {max_episode_steps: 20}  # which also shortens the test episode and the GIF
model: dense
features: 8
image_size: 16
generations: 2
population: 2
episodes: 1
max_steps: 20
validation_episodes: 1
test_episodes: 1
workers: 1
