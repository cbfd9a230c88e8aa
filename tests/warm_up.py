"""Fill Numba's and Python's caches once. Test processes that start together would each fill them."""

import numpy as np

import rcrc_keras.models.backend  # noqa: F401
from rcrc_keras.envs.car_racing.simulator import Simulator
from rcrc_keras.envs.car_racing.telemetry import Telemetry

simulator, active = Simulator([0]), np.arange(1)
simulator.step(active, [[0, 1, 0]])
simulator.render(active, 64)
Telemetry(simulator)(active)
