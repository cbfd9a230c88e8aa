stand_in: true
rows: 1000
hidden: [40, 40]
nodes: 150
deskewed_nodes: 100
seeds: [0]
