# What the RCRC paper states: CMA-ES on all 3,075 weights, with 16 candidates of 8 full episodes each.
# These are also the defaults. On CarRacing, paper.car_racing.yaml goes on top.
recipe: paper
model: rcrc
generations: 400
population: 16
episodes: 8
