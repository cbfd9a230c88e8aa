seeds: [0]
speed_seeds: [0]
per_cell: 4
nodes: 30
max_epochs: 1
