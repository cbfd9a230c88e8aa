# What `evolve` changes for CarRacing with domain_randomize. The retina sees edges whatever their colours.
model: retina
