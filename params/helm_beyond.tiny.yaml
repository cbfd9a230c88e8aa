seeds: [0]
features: [3]
per_cell: 4
nodes: 30
classifier_noises: [0.1]
loop_noises: [0.1]
noise_seeds: [0]
mazes_by_side: {3: 1}
