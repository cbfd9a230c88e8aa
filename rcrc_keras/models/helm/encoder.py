"""The encoder of the H-ELM (Tang, Deng and Huang): a stack of autoencoders solved by FISTA."""

from collections.abc import Iterator

import numpy as np

from rcrc_keras.models.helm.elm import BIAS_INPUT
from rcrc_keras.models.helm.fista import fista
from rcrc_keras.models.helm.network import Dense
from rcrc_keras.models.helm.random_projection import random_projection
from rcrc_keras.models.helm.rows import Rows
from rcrc_keras.models.helm.settings import EstimatorSettings
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.seeds import stream


def fit_encoder(rows: Rows, settings: EstimatorSettings) -> tuple[list[Dense], Rows]:
    """One autoencoder for each width in `hidden`, and the rows as the last one encodes them."""
    layers: list[Dense] = []
    for width in settings.hidden:
        rng = stream(settings.seed, "autoencoder", rows.width, width, len(layers))
        layer, rows = _fit_autoencoder(rows, width, settings, rng)
        layers.append(layer)
    return layers, rows


def _fit_autoencoder(
    rows: Rows, width: int, settings: EstimatorSettings, rng: np.random.Generator
) -> tuple[Dense, Rows]:
    """Z = [X, 0.1]·βᵀ with columns scaled to 0..1, where β rebuilds [X, 0.1] from a random projection."""
    if settings.published:
        weights = 2 * rng.random((rows.width + 1, width), np.float32) - 1
        project, mean = Dense(weights[:-1], BIAS_INPUT * weights[-1]), np.zeros(rows.width, np.float32)
    else:  # left in, the mean row sets FISTA's step size, and all else is learned very slowly
        project, mean = random_projection(rows.width, width, 1, rng), rows.sample().mean(axis=0)

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for _, chunk in rows.chunks(width):
            x = chunk - mean
            code = project(x)
            low, scale = _span(code, axis=1)
            code *= 2 * scale
            code -= 2 * scale * low + 1
            yield code, x

    # The row of β for the constant input only shifts Z, which the scaling undoes, so it is not solved.
    kernel = fista(NormalEquations.gather(pairs()), settings.l1, settings.iterations, np.float32).T
    encoded = rows.through(Dense(kernel, np.zeros(width)), width)
    low, scale = _span(encoded.sample(), axis=0)
    layer = Dense(kernel * scale.astype(np.float64), -low[0] * scale[0].astype(np.float64))
    return layer, encoded.through(lambda z: (z - low) * scale, width)


def _span(x: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The minimum and 1 / range. A range that is only rounding gets 0, so that it is not magnified."""
    low, high = x.min(axis=axis, keepdims=True), x.max(axis=axis, keepdims=True)
    varies = high - low > 1e-5 * np.abs(high) + 1e-30
    return low, np.divide(1, high - low, out=np.zeros_like(low), where=varies)
