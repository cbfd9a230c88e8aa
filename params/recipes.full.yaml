common: {}
variants:
  evolve-0: {recipe: evolve, seed: 0}
  imitate-0: {recipe: imitate, seed: 0}
  imitate-1: {recipe: imitate, seed: 1}
test_episodes: 100
