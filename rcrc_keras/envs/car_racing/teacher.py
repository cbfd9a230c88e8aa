"""A small network that drives from the simulator's true state."""

import numpy as np

from rcrc_keras.envs.car_racing.arena import SimulatorArena
from rcrc_keras.envs.car_racing.telemetry import READINGS, Telemetry
from rcrc_keras.envs.task import Policy

HIDDEN, LOGITS = 12, 3
# Beyond these the squashed actions hardly change, and a student would waste its weights on the excess.
LOWEST_LOGITS, HIGHEST_LOGITS = (-1.5, -2.0, -0.5), (1.5, 2.0, 1.5)


class DrivingTeacher:
    size = READINGS * (HIDDEN + LOGITS) + HIDDEN * LOGITS
    noise_shape = np.array([1, 5, 1.4])  # steering, gas, brake
    large_errors = np.array([0.3, 2.0, 0.15])

    def policy(self, arena: SimulatorArena, weights: np.ndarray) -> Policy:
        """`weights` is one teacher's vector, or one for each episode."""
        telemetry = Telemetry(arena.simulator)
        weights = np.broadcast_to(weights, (len(arena), self.size))
        first = weights[:, : -HIDDEN * LOGITS].reshape(-1, READINGS, HIDDEN + LOGITS)
        second = weights[:, -HIDDEN * LOGITS :].reshape(-1, HIDDEN, LOGITS)
        readings = np.zeros((len(arena), 1, READINGS))

        def policy(active: np.ndarray) -> np.ndarray:
            # Cheaper than picking out the running episodes' weights.
            readings[active, 0] = telemetry(active)
            linear = readings @ first
            logits = linear[..., HIDDEN:] + np.tanh(linear[..., :HIDDEN]) @ second
            return logits[active, 0].clip(LOWEST_LOGITS, HIGHEST_LOGITS)

        return policy
