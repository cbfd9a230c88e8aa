"""An extreme learning machine that predicts the reward to come. It is used in training only."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from rcrc_keras.seeds import stream

COMPONENTS = 32
NODES = 512
DROUGHT_SCALES = np.array([2, 5, 10, 40], np.float32)  # frames
INPUTS = NODES + len(DROUGHT_SCALES) + 1


@dataclass(frozen=True)
class Critic:
    """value = [relu(features · basis · random); time since the last reward; 1] · weights"""

    seed: int
    basis: np.ndarray  # (features, COMPONENTS + 1), as `whitened_basis` gives it
    weights: np.ndarray  # (INPUTS,)

    def hidden(self, features: np.ndarray, droughts: np.ndarray) -> np.ndarray:
        components = self.basis.shape[1]
        random = stream(self.seed, "critic").standard_normal((components, NODES), np.float32)
        random[:-1] *= np.sqrt(2 / components)
        nodes = np.maximum(features @ self.basis.astype(np.float32) @ random, 0)
        waits = np.minimum(droughts[:, None] / DROUGHT_SCALES, 1)
        return np.hstack([nodes, waits, features[:, -1:]], dtype=np.float32)


def traced(errors: np.ndarray, decay: float) -> np.ndarray:
    """Each step's error plus all later ones, which count `decay` times less for each step. Time is axis 0."""
    return lfilter([1], [1, -decay], errors[::-1], axis=0)[::-1]
