"""Random weights that are the same on every machine and in every release."""

from typing import Any

import numpy as np

from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import keras
from rcrc_keras.seeds import stream


def _frozen_stream(seed: int, name: str) -> np.random.RandomState:
    # Saved agents regenerate their weights, and only RandomState's distributions are frozen for good.
    return np.random.RandomState(stream(seed, "weights", name).bit_generator)


@keras.saving.register_keras_serializable("rcrc")
class SeededNormal(keras.initializers.Initializer):
    """N(0, scale²), or N(0, scale² / inputs) with `fan_in`, from the stream `name` of `seed`."""

    def __init__(self, seed: int, name: str, scale: float, fan_in: bool = False) -> None:
        self.seed, self.name, self.scale, self.fan_in = seed, name, scale, fan_in

    def __call__(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        deviation = self.scale / np.sqrt(np.prod(shape[:-1])) if self.fan_in else self.scale
        weights = _frozen_stream(self.seed, self.name).normal(0, deviation, shape)
        return keras.ops.convert_to_tensor(weights.astype(np.float32), dtype)

    def get_config(self) -> dict[str, Any]:
        return {"seed": self.seed, "name": self.name, "scale": self.scale, "fan_in": self.fan_in}


@keras.saving.register_keras_serializable("rcrc")
class EchoState(keras.initializers.Initializer):
    """A Gaussian matrix with a share `sparsity` of zeros, scaled to `spectral_radius`."""

    def __init__(self, seed: int, name: str, sparsity: float, spectral_radius: float) -> None:
        self.seed, self.name, self.sparsity, self.spectral_radius = seed, name, sparsity, spectral_radius

    def __call__(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        random = _frozen_stream(self.seed, self.name)
        weights = random.standard_normal(shape)
        weights.flat[random.permutation(weights.size)[: round(self.sparsity * weights.size)]] = 0
        radius = np.abs(np.linalg.eigvals(weights)).max()
        if radius < 1e-6:
            raise InputError(f"sparsity {self.sparsity} leaves no loop in a reservoir of {shape[0]} units.")
        return keras.ops.convert_to_tensor((weights * (self.spectral_radius / radius)).astype("f4"), dtype)

    def get_config(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("seed", "name", "sparsity", "spectral_radius")}
