# What `evolve` changes for CarRacing with domain_randomize.
model: retina
