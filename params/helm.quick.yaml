seeds: [0, 1]
speed_seeds: [0]
per_cell: 50
nodes: 300
max_epochs: 4
