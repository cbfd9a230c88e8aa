# What `evolve` changes for ViZDoom, on top of evolve.other.yaml.
observation: screen
env_kwargs: {frame_skip: 4, screen_resolution: RES_160X120}
discount: 0.98  # each step is four tics
damping: 0.5
