# Less noise, a short horizon, and sine units from the start.
recipe: evolve
env: HalfCheetah-v5
sigma: 0.5
discount: 0.98
early_damping: 0
