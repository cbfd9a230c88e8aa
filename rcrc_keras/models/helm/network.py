"""Layers with known weights: run on BLAS while the later ones are solved, then built into a Keras model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from rcrc_keras.models.ridge import product

_CHUNK_VALUES, _CHUNK_ROWS = 2**24, 4096
_VARIANCE_FLOOR = 1e-12  # a constant image standardises to zeros
_LOWEST_LOGIT = -80  # below this, products of activations are subnormal numbers, which are slow


def slices(count: int, width: int) -> Iterator[slice]:
    """Ranges of rows that stay small when each row grows to `width` values."""
    size = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // width))
    return (slice(start, start + size) for start in range(0, count, size))


@dataclass(frozen=True)
class Dense:
    """activation(x·kernel + bias), in the precision of x. The activation is linear, tanh or softmax."""

    kernel: np.ndarray
    bias: np.ndarray
    activation: str = "linear"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        y = self.project(x)
        y += self.bias.astype(y.dtype)
        if self.activation == "tanh":
            np.tanh(y, out=y)
        elif self.activation == "softmax":
            y -= y.max(axis=1, keepdims=True)
            np.exp(np.maximum(y, _LOWEST_LOGIT, out=y), out=y)
            y /= y.sum(axis=1, keepdims=True)
        return y

    def project(self, x: np.ndarray) -> np.ndarray:
        return product(x, self.kernel)

    def after(self, centre: np.ndarray, scale: np.ndarray) -> Dense:
        """The layer that gives for x what this one gives for (x − centre)·scale."""
        kernel = scale[:, None].astype(np.float64) * self.kernel
        return Dense(kernel, self.bias - product(kernel.T, centre[:, None])[:, 0], self.activation)


def standardise_rows(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=1, keepdims=True, dtype=np.float64).astype(x.dtype)
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred)[:, None] / x.shape[1] + _VARIANCE_FLOOR)
    return centred


@dataclass(frozen=True)
class Network:
    """Dense layers, after an optional step that gives each row mean 0 and variance 1."""

    layers: Sequence[Dense]
    standardise: bool = False

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = standardise_rows(x) if self.standardise else x
        for layer in self.layers:
            x = layer(x)
        return x

    def in_chunks(self, x: np.ndarray, function: Callable | None = None) -> np.ndarray:
        """The outputs for any number of rows, in float64."""
        parts = slices(len(x), max(max(layer.kernel.shape) for layer in self.layers))
        return np.concatenate([np.asarray((function or self)(x[part].astype(np.float64))) for part in parts])

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The same, from the Keras model. Under JAX, Keras computes in float32, so BLAS stands in."""
        from rcrc_keras.models.backend import BACKEND

        return self.in_chunks(x, self if BACKEND == "jax" else self.model)

    def then(self, *layers: Dense) -> Network:
        return Network([*self.layers, *layers], self.standardise)

    def merged(self) -> Network:
        """The same function, with each linear layer multiplied into the next."""
        layers = [self.layers[0]]
        for layer in self.layers[1:]:
            if layers[-1].activation == "linear":
                last = layers.pop()
                bias = last.bias @ layer.kernel + layer.bias
                layer = Dense(last.kernel @ layer.kernel, bias, layer.activation)
            layers.append(layer)
        return Network(layers, self.standardise)

    @cached_property
    def model(self) -> Any:
        """The keras.Model. It is float64, because a small ridge penalty gives large weights that cancel."""
        from rcrc_keras.models.backend import BACKEND, keras

        with import_module("jax").enable_x64(True) if BACKEND == "jax" else nullcontext():
            x = inputs = keras.Input((len(self.layers[0].kernel),), dtype="float64")
            if self.standardise:
                x = keras.layers.LayerNormalization(
                    center=False, scale=False, epsilon=_VARIANCE_FLOOR, dtype="float64"
                )(x)
            for layer in self.layers:
                settings = {"kernel_initializer": "zeros", "trainable": False, "dtype": "float64"}
                dense = keras.layers.Dense(len(layer.bias), layer.activation, **settings)
                x = dense(x)
                dense.set_weights([layer.kernel, layer.bias])
            return keras.Model(inputs, x)

    def __getstate__(self) -> dict[str, Any]:
        """scikit-learn copies estimators between processes; the Keras model is rebuilt there."""
        return {"layers": self.layers, "standardise": self.standardise}
