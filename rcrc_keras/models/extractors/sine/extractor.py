"""z = clip((numbers − mean) / deviation);  x' = tanh([z; x; last action]·W);  sines = sin([z; e]·V + phase)

e is x' less its mean, and partly whitened. The features are [z; e; sines; 1].
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from rcrc_keras.envs.spaces.interface import Inputs
from rcrc_keras.errors import InputError
from rcrc_keras.models.extractors.extractor import Arrays, Call, Extractor
from rcrc_keras.models.extractors.sine.kernels import LARGEST_READING, replay, step
from rcrc_keras.models.extractors.sine.settings import SineSettings
from rcrc_keras.seeds import weight_stream

ACTION_SCALE = 0.05  # length of a reservoir unit's weights on the last action
SCALE_SPREAD = 0.3  # of the logarithm of a sine unit's length
WHITENING_FLOOR = 0.1  # of the reservoir's mean variance, so that what hardly moves is not blown up
MAX_RESERVOIR = 2048
PLAIN_PENALTY = 0.01  # on z and e, against the sine units'
_SCALING = ("means", "deviations", "whitening")


class SineFeatures(Extractor[SineSettings]):
    is_rowwise = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_interface()
        if self.settings.reservoir > MAX_RESERVOIR:
            raise InputError(
                f"Model {self.settings.model!r} takes a reservoir of at most {MAX_RESERVOIR:,} units."
            )

    def check_interface(self) -> None:
        if self.interface.pictures:
            raise InputError(
                "Model 'sine' takes no pictures. Choose 'retina', or set observation_kind=vector."
            )

    @property
    def reading_count(self) -> int:
        return self.interface.vector_size

    @property
    def size(self) -> int:
        return self._plain_size + self.settings.features + 1

    @property
    def state_size(self) -> int:
        return self.settings.reservoir + self.interface.actions.logits

    @property
    def array_shapes(self) -> dict[str, tuple[int, ...]]:
        count, units = self.reading_count, self.settings.reservoir
        return {"means": (count + units,), "deviations": (count,), "whitening": (units, units)}

    @property
    def fingerprint(self) -> list[float]:
        return self.fingerprint_of(self._weights)

    def __call__(
        self, inputs: Inputs, states: np.ndarray, last: Call | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        features, states = step(inputs[0], np.ascontiguousarray(states), *self._scaling, *self._weights)
        sines = features[:, self._plain_size : -1]
        np.sin(sines, out=sines)
        return features, states

    def in_keras(self, inputs: Sequence[Any], states: Any) -> tuple[Any, Any]:
        from rcrc_keras.models.backend import keras

        ops, count = keras.ops, self.reading_count
        (means, gains, whitening), (recurrent, mixing) = self._scaling, self._weights
        z = ops.clip((inputs[0] - means[:count]) * gains, -LARGEST_READING, LARGEST_READING)
        echo = ops.tanh(ops.matmul(ops.concatenate([z, states], axis=1), recurrent))
        plain = ops.concatenate([z, ops.matmul(echo - means[count:], whitening)], axis=1)
        sines = ops.sin(ops.matmul(plain, mixing[:-1]) + mixing[-1])
        return ops.concatenate([plain, sines, ops.ones_like(z[:, :1])], axis=1), echo

    def after(self, states: Any, logits: Any, ops: Any = np) -> Any:
        return ops.concatenate([states, self.interface.actions.as_input(logits, ops)], axis=1)

    def refitted(
        self, numbers: np.ndarray, logits: np.ndarray, is_final: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        count = self.reading_count
        means, variances = numbers.mean(axis=0, dtype=float), (numbers - numbers[0]).var(axis=0, dtype=float)
        if self.arrays:  # half way, so that readings which have become rare stay in range
            shift, old = means - self.arrays["means"][:count], self.arrays["deviations"].astype(float) ** 2
            means, variances = means - shift / 2, (variances + old) / 2 + shift**2 / 4
        return self.scaled(means, variances, numbers, logits, is_final, {})

    def scaled(
        self,
        means: np.ndarray,
        variances: np.ndarray,
        numbers: np.ndarray,
        logits: np.ndarray,
        is_final: np.ndarray,
        others: Arrays,
    ) -> tuple[Self, np.ndarray]:
        """`refitted`, once the readings' statistics and any `others` of its arrays are known."""
        count, units = self.reading_count, self.settings.reservoir

        def with_echoes(echo_means: np.ndarray, whitening: np.ndarray) -> tuple[Self, np.ndarray]:
            arrays = (np.append(means, echo_means), np.sqrt(variances), whitening)
            own = {key: array.astype("f4") for key, array in zip(_SCALING, arrays, strict=True)}
            fitted: Self = replace(self, arrays=own | others)
            actions = self.interface.actions.as_input(logits)
            return fitted, replay(numbers, actions, is_final, *fitted._scaling, self._weights[0])

        fitted: Self
        fitted, plain = with_echoes(np.zeros(units), np.eye(units))
        if units:
            # The more the readings show, the less the memory weighs.
            whitening = _whitening(plain[:, count:]) * np.sqrt(min(1, 2 / count))
            fitted, plain = with_echoes(plain[:, count:].mean(axis=0), whitening)
        return fitted, np.hstack([plain, _sines(plain, self._weights[1]), np.ones_like(plain[:, :1])])

    def suits(self, numbers: np.ndarray) -> bool:
        squares = np.square(numbers - self.arrays["means"][: numbers.shape[1]], dtype=float).mean(axis=0)
        return bool((np.sqrt(squares) <= 2 * self.arrays["deviations"]).all())

    def more_features(self, features: np.ndarray, count: int) -> np.ndarray:
        mixing = _mixing(self.settings, self._emphasis, "more sines", count)
        return _sines(features[:, : self._plain_size], mixing)

    def penalties(self, variances: np.ndarray) -> np.ndarray:
        """The same for every sine unit, which makes a smooth kernel of them, and far less for the rest."""
        penalties = np.full(len(variances), variances[self._plain_size :].mean())
        penalties[: self._plain_size] *= PLAIN_PENALTY
        return penalties

    @cached_property
    def _emphasis(self) -> tuple[float, ...]:
        """How strongly the sine units draw on each reading."""
        return (1.0,) * self.reading_count

    @cached_property
    def _plain_size(self) -> int:
        return self.reading_count + self.settings.reservoir

    @cached_property
    def _scaling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Means, the readings' gains, and the whitening. A reading that has never varied keeps its scale."""
        means, deviations, whitening = (
            self.arrays.get(key, np.zeros(self.array_shapes[key], "f4")) for key in _SCALING
        )
        whitening = whitening if self.arrays else np.eye(len(whitening), dtype="f4")
        return means, 1 / np.where(deviations > 0, deviations, 1), whitening

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        recurrent = _recurrent(self.settings, self.reading_count, self.interface.actions.logits)
        return recurrent, _mixing(self.settings, self._emphasis, "sines", self.settings.features)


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
def _mixing(settings: SineSettings, emphasis: tuple[float, ...], name: str, units: int) -> np.ndarray:
    """V, with the phases as its last row. Every second unit is blind to the reservoir."""
    random, readings = weight_stream(settings.seed, name), len(emphasis)
    weights = random.standard_normal((readings + settings.reservoir, units))
    weights[:readings] *= np.array(emphasis)[:, None]
    weights[:readings] /= np.linalg.norm(weights[:readings], axis=0)
    weights[readings:] *= np.arange(units) % 2 / np.sqrt(max(settings.reservoir, 1))
    weights *= settings.dense_scale * np.exp(SCALE_SPREAD * random.standard_normal(units))
    return np.vstack([weights, random.uniform(-np.pi, np.pi, units)], dtype=np.float32)


def _whitening(echoes: np.ndarray) -> np.ndarray:
    """To a mean variance of 1. Velocities lie in the reservoir's weak directions, which this strengthens."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(echoes.T)))
    gains = (variances + WHITENING_FLOOR * variances.mean() + 1e-6) ** -0.5
    return (axes * gains) @ axes.T / np.sqrt(max(np.mean(gains**2 * variances), 0.01))


def _sines(plain: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    angles = plain @ mixing[:-1]
    angles += mixing[-1]
    return np.sin(angles, out=angles)
