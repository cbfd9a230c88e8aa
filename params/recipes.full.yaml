common: {}
variants:
  evolve-0: {recipe: evolve, seed: 0}
  evolve-1: {recipe: evolve, seed: 1}
  evolve-2: {recipe: evolve, seed: 2}
  two minutes-0: {recipe: evolve, seed: 0, max_minutes: 1.8}  # which leaves time to start and to end
  two minutes-1: {recipe: evolve, seed: 1, max_minutes: 1.8}
  two minutes-2: {recipe: evolve, seed: 2, max_minutes: 1.8}
  random colours: {recipe: evolve, env_kwargs: {domain_randomize: true}, seed: 0}
  cnn-0: {recipe: evolve, model: rcrc, advantage_limit: 5, seed: 0}
  cnn-1: {recipe: evolve, model: rcrc, advantage_limit: 5, seed: 1}
  cnn-2: {recipe: evolve, model: rcrc, advantage_limit: 5, seed: 2, generations: 160}  # it led, so it ran on
  imitate-0: {recipe: imitate, seed: 0}
  imitate-1: {recipe: imitate, seed: 1}
  imitate-2: {recipe: imitate, seed: 2}
test_episodes: 100
