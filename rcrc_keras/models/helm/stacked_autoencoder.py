"""The baseline of the H-ELM paper's Table 3: a stacked autoencoder trained by backpropagation."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rcrc_keras.models.backend import keras
from rcrc_keras.seeds import stream

# Of the settings tried on the maze (ReLU and tanh; rates 0.001 and 0.003), these were accurate soonest.
_ACTIVATION, _LEARNING_RATE, _BATCH = "tanh", 3e-3, 128


def _is_not_about_retracing(record: logging.LogRecord) -> bool:
    """TensorFlow takes several new models in a row for one that is traced again and again."""
    return "retracing" not in record.getMessage()


def train_autoencoder(x: np.ndarray, hidden: Sequence[int], pretrain: bool, seed: int) -> Iterator[Any]:
    """Yield the encoder, a keras.Model of raw rows, after every epoch of end-to-end training.

    With `pretrain`, each layer first learns alone for an epoch, which counts as the first yield.
    """
    rng = stream(seed, "stacked autoencoder")

    def dense(units: int, linear: bool) -> Any:
        initializer = keras.initializers.GlorotUniform(int(rng.integers(2**31)))
        return keras.layers.Dense(units, None if linear else _ACTIVATION, kernel_initializer=initializer)

    def compiled(width: int, layers: list[Any]) -> Any:
        model = keras.Sequential([keras.Input((width,)), *layers])
        model.compile(keras.optimizers.Adam(_LEARNING_RATE), "mse")
        return model

    def epoch(model: Any, rows: np.ndarray) -> None:
        rows = rng.permutation(rows)  # Keras's own shuffle would draw on the global generator
        log = logging.getLogger("tensorflow")
        log.addFilter(_is_not_about_retracing)
        try:
            model.fit(rows, rows, batch_size=_BATCH, shuffle=False, verbose=0)
        finally:
            log.removeFilter(_is_not_about_retracing)

    widths = [x.shape[1], *hidden]
    down = [dense(width, linear=depth == len(hidden) - 1) for depth, width in enumerate(hidden)]
    up = [dense(width, linear=depth == 0) for depth, width in enumerate(widths[:-1])]
    mean = x.mean(axis=0)
    encoder = keras.Sequential([keras.Input(mean.shape), keras.layers.Rescaling(1, -mean), *down])
    centred = code = x - mean
    if pretrain:
        for encode, decode in zip(down, up, strict=True):
            epoch(compiled(code.shape[1], [encode, decode]), code)
            code = np.asarray(encode(code))
        yield encoder
    whole = compiled(widths[0], down + up[::-1])
    while True:
        epoch(whole, centred)
        yield encoder
