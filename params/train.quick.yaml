# About five minutes of training on two cores, then 100 episodes of Gymnasium.
recipe: imitate
test_episodes: 100
