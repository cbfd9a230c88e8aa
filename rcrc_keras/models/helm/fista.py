"""The lasso by FISTA (Beck and Teboulle, 2009)."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from rcrc_keras.models.ridge import NormalEquations, product


def fista(normal: NormalEquations, l1: float, iterations: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Approach argmin ‖XW − Y‖² + l1·‖W‖₁ from W = 0, given XᵀX and XᵀY."""
    size = len(normal.gram)
    largest = float(linalg.eigvalsh(normal.gram, subset_by_index=[size - 1, size - 1])[0])
    weights = ahead = np.zeros(normal.cross.shape, dtype)
    if largest <= 0:
        return weights
    # The gradient 2(XᵀXW − XᵀY) has Lipschitz constant 2·largest, so one step is W ← keep·W + pull.
    keep = (np.eye(size) - normal.gram / largest).astype(dtype)
    pull = (normal.cross / largest).astype(dtype)
    threshold = l1 / (2 * largest)
    pace = 1.0
    for iteration in range(iterations):
        stepped = product(keep, ahead) + pull if iteration else pull.copy()
        stepped -= stepped.clip(-threshold, threshold)
        next_pace = (1 + (1 + 4 * pace**2) ** 0.5) / 2
        ahead = stepped + (pace - 1) / next_pace * (stepped - weights)
        weights, pace = stepped, next_pace
    return weights
