common: {}
variants:
  evolve-0: {recipe: evolve, seed: 0}
  evolve-1: {recipe: evolve, seed: 1}
  evolve-2: {recipe: evolve, seed: 2, generations: 160}  # the best in validation, so it ran on
  imitate-0: {recipe: imitate, seed: 0}
  imitate-1: {recipe: imitate, seed: 1}
  imitate-2: {recipe: imitate, seed: 2}
test_episodes: 100
