# The RCRC paper's protocol: CMA-ES on all 3,075 weights, with 16 candidates of 8 full episodes each.
# These are also the defaults; docs/settings.md lists every key.
recipe: paper
model: rcrc
generations: 400
population: 16
episodes: 8
sigma: 0.1
