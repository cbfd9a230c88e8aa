# Keeps pretraining to about an hour on two cores.
vae_steps: 2500
