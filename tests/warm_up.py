"""Fill Numba's and Python's caches once. Test processes that start together would each fill them."""

import numpy as np

import rcrc_keras as rc
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.envs.car_racing.simulator import Simulator
from rcrc_keras.envs.car_racing.telemetry import Telemetry
from rcrc_keras.models.extractors.extractor import extractor_for

simulator, active = Simulator([0]), np.arange(1)
simulator.step(active, [[0, 1, 0]])
for precision in ("float32", "int8"):
    extractor = extractor_for(rc.Config(recipe="paper", precision=precision), CAR_INTERFACE)
    extractor([simulator.render(active, 64)], extractor.initial_states(1))
Telemetry(simulator)(active)
