# A stroke pays only much later, and a linear start finds a poor one.
recipe: evolve
env: Swimmer-v5
discount: 0.999
trace_decay: 0.97
early_damping: 0
