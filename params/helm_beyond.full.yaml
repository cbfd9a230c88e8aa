seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
features: [1, 2, 3, 5]
per_cell: 100
nodes: 1000
noises: [0, 0.1, 0.3, 0.5, 0.75, 1.0]
noise_seeds: [0, 1, 2, 3, 4]
mazes_by_side: {4: 5, 6: 20, 9: 5, 12: 5}
