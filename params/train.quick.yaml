# About three minutes of training on two cores, then 100 episodes of Gymnasium.
recipe: imitate
generations: 7
test_episodes: 100
