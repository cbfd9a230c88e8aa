download: true
rows: 60000
hidden: [700, 700]
nodes: 12000
deskewed_nodes: 6000
seeds: [0]
