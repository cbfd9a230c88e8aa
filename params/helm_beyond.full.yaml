seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
features: [1, 2, 3, 5]
per_cell: 100
nodes: 1000
classifier_noises: [0.1, 0.3, 0.5, 1.0, 2.0]
loop_noises: [0, 0.1, 0.2, 0.3, 0.4, 0.5]
noise_seeds: [0, 1, 2, 3, 4]
mazes_by_side: {4: 5, 6: 20, 9: 5, 12: 3}
