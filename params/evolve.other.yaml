# What `evolve` changes for any env but CarRacing. docs/environments.md explains each line.
model: retina
keep_time_limit: true
rescale: true
discount: 0.99
damping: 0.03
episodes: 16
batch_size: 16
validate_every: 10
validation_episodes: 32
generations: 140
