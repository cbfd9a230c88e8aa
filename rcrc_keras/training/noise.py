"""Noise that wanders, so that it moves a car further than independent jolts would."""

import numpy as np


class Drift:
    """x' = m·x + √(1 − m²)·spread·ε, for m = `memory`. Each call takes one step."""

    def __init__(
        self, random: np.random.Generator, shape: tuple[int, int], spread: float | np.ndarray, memory: float
    ) -> None:
        self._random, self._memory = random, memory
        self._jolt = np.sqrt(1 - memory**2) * spread
        self._value = np.zeros(shape)

    def __call__(self) -> np.ndarray:
        self._value = self._memory * self._value + self._jolt * self._random.standard_normal(
            self._value.shape
        )
        return self._value
