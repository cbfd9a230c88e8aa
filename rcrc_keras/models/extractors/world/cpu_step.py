"""The frozen encoder and LSTM on the same matrix products as the random CNN, so that costs compare."""

import numpy as np

from rcrc_keras.models import processor
from rcrc_keras.models.extractors.extractor import Arrays
from rcrc_keras.models.extractors.world.cpu_encoder import CpuEncoder
from rcrc_keras.models.extractors.world.settings import FILTERS
from rcrc_keras.models.small_products import Linear


class CpuStep:
    """Pictures and states to [features; states], as `WorldModel.in_keras` gives them."""

    def __init__(self, arrays: Arrays, precision: str) -> None:
        names = [*(f"conv{n + 1}" for n in range(len(FILTERS))), "means"]
        kernels, biases = ([arrays[f"{name}_{part}"] for name in names] for part in ("kernel", "bias"))
        # Trained weights line up with their inputs, so int8's sums would overflow.
        is_rounded = precision in ("int16", "int8") and processor.has_fast_integers()
        self._encoder = CpuEncoder(kernels, biases, np.int16 if is_rounded else np.float32)
        if (bias := arrays.get("lstm_bias")) is not None:
            self._gates = Linear(np.vstack([arrays["lstm_recurrent"], arrays["lstm_kernel"], bias]))
        self._units = 0 if bias is None else len(bias) // 4

    def __call__(self, pictures: np.ndarray, states: np.ndarray) -> np.ndarray:
        latents, one = self._encoder(pictures), np.ones((len(pictures), 1), np.float32)
        if not self._units:
            return np.hstack([latents, one])
        hidden, cell, drive = np.split(states, [self._units, 2 * self._units], axis=1)
        enter, keep, new, show = np.split(self._gates(np.hstack([hidden, drive, one])), 4, axis=1)
        cell = _logistic(keep) * cell + _logistic(enter) * np.tanh(new)
        hidden = _logistic(show) * np.tanh(cell)
        return np.hstack([latents, hidden, one, hidden, cell, latents])


def _logistic(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2  # which, unlike SciPy's, runs on vectors
