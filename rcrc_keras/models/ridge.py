"""Ridge regression from sums that can be gathered in chunks and on different workers."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg


@dataclass(frozen=True)
class NormalEquations:
    """XᵀX (inputs × inputs) and XᵀY (inputs × outputs) in float64, over `count` rows."""

    gram: np.ndarray
    cross: np.ndarray
    count: float

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "NormalEquations":
        x = np.asarray(x, np.float64)
        return cls(x.T @ x, x.T @ y, len(x))

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        return NormalEquations(self.gram + other.gram, self.cross + other.cross, self.count + other.count)

    def solve(self, penalty: float) -> np.ndarray:
        """argmin ‖XW − Y‖² + penalty·‖W‖²."""
        factor = linalg.cho_factor(self.gram + penalty * np.eye(len(self.gram)), overwrite_a=True)
        return linalg.cho_solve(factor, self.cross)
