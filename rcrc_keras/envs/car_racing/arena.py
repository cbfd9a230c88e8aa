"""The simulator as an arena."""

from collections.abc import Sequence

import numpy as np

from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.envs.car_racing.simulator import MAX_SIZE, Simulator
from rcrc_keras.envs.frames import resize
from rcrc_keras.envs.spaces.interface import Inputs
from rcrc_keras.envs.task import Step


class SimulatorArena:
    interface = CAR_INTERFACE

    def __init__(self, seeds: Sequence[int], **options: bool) -> None:
        self.simulator = Simulator(seeds, **options)

    def __len__(self) -> int:
        return len(self.simulator.cars)

    def observe(self, active: np.ndarray, image_size: int) -> Inputs:
        frames = self.simulator.render(active, min(image_size, MAX_SIZE))
        return [resize(frames, image_size) if image_size > MAX_SIZE else frames]

    def step(self, active: np.ndarray, actions: np.ndarray) -> Step:
        rewards, over = self.simulator.step(active, actions)
        return Step(rewards, over, over & (rewards < 0))

    def close(self) -> None:
        pass
