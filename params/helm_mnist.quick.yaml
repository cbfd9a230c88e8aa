rows: 10000
hidden: [300, 300]
nodes: 1500
deskewed_nodes: 1000
seeds: [0]
