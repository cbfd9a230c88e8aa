seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
speed_seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
per_cell: 100
nodes: 1000
max_epochs: 10
