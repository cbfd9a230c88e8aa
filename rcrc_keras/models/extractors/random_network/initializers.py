"""Keras initializers that give the same matrix on every machine, and after saving and loading."""

from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.random_network import weights


@keras.saving.register_keras_serializable("rcrc")
@dataclass(frozen=True)
class SeededNormal(keras.initializers.Initializer):
    seed: int
    name: str
    scale: float
    fan_in: bool = False

    def __call__(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        return keras.ops.convert_to_tensor(weights.normal(**asdict(self), shape=shape), dtype)

    get_config = asdict


@keras.saving.register_keras_serializable("rcrc")
@dataclass(frozen=True)
class EchoState(keras.initializers.Initializer):
    seed: int
    name: str
    sparsity: float
    spectral_radius: float

    def __call__(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        return keras.ops.convert_to_tensor(weights.echo_state(**asdict(self), shape=shape), dtype)

    get_config = asdict


@keras.saving.register_keras_serializable("rcrc")
class Matrix(keras.initializers.Initializer):
    """A matrix that was given. Keras's own way of taking one cannot be loaded again."""

    def __init__(self, values: Any) -> None:
        self.values = np.array(values.toarray() if hasattr(values, "toarray") else values, "<f4")
        if self.values.ndim != 2 or not np.isfinite(self.values).all():
            raise InputError(f"A matrix needs two axes and finite numbers, got shape {self.values.shape}.")

    def __call__(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        if tuple(shape) != self.values.shape:
            raise InputError(f"Expected a matrix of shape {tuple(shape)}, got {self.values.shape}.")
        return keras.ops.convert_to_tensor(self.values, dtype)

    def get_config(self) -> dict[str, Any]:
        return {"rows": len(self.values), "float32": b64encode(self.values.tobytes()).decode()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(np.frombuffer(b64decode(config["float32"]), "<f4").reshape(config["rows"], -1))
