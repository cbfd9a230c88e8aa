tasks: [cartpole, mountain-car-continuous]
