"""z = clip((numbers − mean) / deviation);  x' = tanh([z; x; last action]·W);  sines = sin([z; e]·V + phase)

e is x' less its mean, scaled to a variance of about 1. The features are [z; e; sines; 1].
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from rcrc_keras.envs.spaces.interface import Inputs
from rcrc_keras.errors import InputError
from rcrc_keras.models.extractors.extractor import Call, Extractor
from rcrc_keras.models.extractors.sine.kernels import LARGEST_READING, replay, step
from rcrc_keras.models.extractors.sine.settings import SineSettings
from rcrc_keras.seeds import weight_stream

ACTION_SCALE = 0.3  # length of a reservoir unit's weights on the last action
SCALE_SPREAD = 0.3  # of the logarithm of a sine unit's length
PLAIN_PENALTY = 0.01  # on z and e, against the sine units'


class SineFeatures(Extractor[SineSettings]):
    is_rowwise = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.interface.pictures:
            raise InputError("Model 'sine' takes no pictures. Choose 'rcrc', or set observation_kind=vector.")

    @property
    def size(self) -> int:
        return self._plain_size + self.settings.features + 1

    @property
    def state_size(self) -> int:
        return self.settings.reservoir + self.interface.actions.logits

    @property
    def array_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"means": (self._plain_size,), "deviations": (self._plain_size,)}

    @property
    def fingerprint(self) -> list[float]:
        return self.fingerprint_of(self._weights)

    def __call__(
        self, inputs: Inputs, states: np.ndarray, last: Call | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        features, states = step(inputs[0], states, *self._scaling, *self._weights)
        sines = features[:, self._plain_size : -1]
        np.sin(sines, out=sines)
        return features, states

    def in_keras(self, inputs: Sequence[Any], states: Any) -> tuple[Any, Any]:
        from rcrc_keras.models.backend import keras

        ops, count, (means, gains), (recurrent, mixing) = (
            keras.ops,
            self.interface.vector_size,
            self._scaling,
            self._weights,
        )
        z = ops.clip((inputs[0] - means[:count]) * gains[:count], -LARGEST_READING, LARGEST_READING)
        echo = ops.tanh(ops.matmul(ops.concatenate([z, states], axis=1), recurrent))
        plain = ops.concatenate([z, (echo - means[count:]) * gains[count:]], axis=1)
        sines = ops.sin(ops.matmul(plain, mixing[:-1]) + mixing[-1])
        return ops.concatenate([plain, sines, ops.ones_like(z[:, :1])], axis=1), echo

    def after(self, states: Any, logits: Any, ops: Any = np) -> Any:
        return ops.concatenate([states, self.interface.actions.as_input(logits, ops)], axis=1)

    def refitted(
        self, numbers: np.ndarray, logits: np.ndarray, is_final: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        count, actions = self.interface.vector_size, self.interface.actions.as_input(logits)
        means, deviations = np.zeros(self._plain_size), np.ones(self._plain_size)
        means[:count], variances = (
            numbers.mean(axis=0, dtype=float),
            (numbers - numbers[0]).var(axis=0, dtype=float),
        )
        if self.arrays:  # half way, so that readings which have become rare stay in range
            shift = means[:count] - self.arrays["means"][:count]
            old = self.arrays["deviations"][:count].astype(float) ** 2
            means[:count], variances = means[:count] - shift / 2, (variances + old) / 2 + shift**2 / 4
        deviations[:count] = np.sqrt(variances)

        def with_statistics() -> tuple[Self, np.ndarray]:
            fitted = replace(
                self, arrays={"means": means.astype("f4"), "deviations": deviations.astype("f4")}
            )
            return fitted, replay(numbers, actions, is_final, *fitted._scaling, self._weights[0])

        if self.settings.reservoir:
            echoes = with_statistics()[1][:, count:]
            # One deviation for all, so that a unit which hardly moves is not blown up.
            means[count:], deviations[count:] = echoes.mean(axis=0), np.sqrt(echoes.var(axis=0).mean()) + 0.01
        fitted, plain = with_statistics()
        return fitted, np.hstack([plain, _sines(plain, self._weights[1]), np.ones_like(plain[:, :1])])

    def more_features(self, features: np.ndarray, count: int) -> np.ndarray:
        mixing = _mixing(self.settings, self.interface.vector_size, "more sines", count)
        return _sines(features[:, : self._plain_size], mixing)

    def penalties(self, variances: np.ndarray) -> np.ndarray:
        """The same for every sine unit, which makes a smooth kernel of them, and far less for the rest."""
        penalties = np.full(len(variances), variances[self._plain_size :].mean())
        penalties[: self._plain_size] *= PLAIN_PENALTY
        return penalties

    @cached_property
    def _plain_size(self) -> int:
        return self.interface.vector_size + self.settings.reservoir

    @cached_property
    def _scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """Means and gains. A reading that has never varied keeps its scale."""
        means, deviations = (
            self.arrays.get(key, np.zeros(self._plain_size, "f4")) for key in self.array_shapes
        )
        return means, 1 / np.where(deviations > 0, deviations, 1)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        settings, count = self.settings, self.interface.vector_size
        return _recurrent(settings, count, self.interface.actions.logits), _mixing(
            settings, count, "sines", settings.features
        )


@lru_cache(maxsize=4)
def _recurrent(settings: SineSettings, readings: int, logits: int) -> np.ndarray:
    """W. An orthogonal matrix lets every direction of the state fade equally slowly."""
    random, units = weight_stream(settings.seed, "sine reservoir"), settings.reservoir
    orthogonal, triangle = np.linalg.qr(random.standard_normal((units, units)))
    orthogonal *= np.sign(triangle.diagonal())  # which LAPACK is free to choose
    on_readings = random.normal(0, settings.input_scale / np.sqrt(readings), (readings, units))
    on_action = random.normal(0, ACTION_SCALE / np.sqrt(logits), (logits, units))
    return np.vstack([on_readings, settings.spectral_radius * orthogonal, on_action], dtype=np.float32)


@lru_cache(maxsize=4)
def _mixing(settings: SineSettings, readings: int, name: str, units: int) -> np.ndarray:
    """V, with the phases as its last row. Every second unit is blind to the reservoir."""
    random = weight_stream(settings.seed, name)
    weights = random.standard_normal((readings + settings.reservoir, units))
    weights[:readings] /= np.linalg.norm(weights[:readings], axis=0)
    weights[readings:] *= np.arange(units) % 2 / np.sqrt(max(settings.reservoir, 1))
    weights *= settings.dense_scale * np.exp(SCALE_SPREAD * random.standard_normal(units))
    return np.vstack([weights, random.uniform(-np.pi, np.pi, units)], dtype=np.float32)


def _sines(plain: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    angles = plain @ mixing[:-1]
    angles += mixing[-1]
    return np.sin(angles, out=angles)
