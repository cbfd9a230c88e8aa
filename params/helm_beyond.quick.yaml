seeds: [0]
features: [2, 3, 5]
per_cell: 100
nodes: 500
classifier_noises: [0.1, 1.0]
loop_noises: [0.1, 0.3]
noise_seeds: [0]
mazes_by_side: {4: 1, 6: 1}
