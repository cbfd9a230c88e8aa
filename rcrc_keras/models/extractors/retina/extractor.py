"""u = (pooled pictures − centre)·axes;  the sine units read [u; u − the last u; last action; numbers]

With `retina_products` they also read u and its change times each input of the last action.
The axes are principal components of what has been seen in play. Rewards play no part in them.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from rcrc_keras.envs.spaces.interface import Inputs
from rcrc_keras.errors import InputError
from rcrc_keras.models.extractors.extractor import Call
from rcrc_keras.models.extractors.retina.outlines import outline_pooling_for
from rcrc_keras.models.extractors.retina.pooling import Pooling, pooling_for
from rcrc_keras.models.extractors.retina.settings import RetinaSettings
from rcrc_keras.models.extractors.sine.extractor import SineFeatures
from rcrc_keras.models.small_products import Linear
from rcrc_keras.seeds import stream

MAX_POOLED, MAX_SEEN = 16_384, 8192
FITTING_ROWS = 6000  # more would take longer, and hardly move the axes
# Shares of a mean variance that are added before scaling, so that what hardly varies is not blown up.
QUIET_FILTER, WEAK_AXIS = 0.001, 0.05
CHANGE_EMPHASIS, OTHER_EMPHASIS = 0.3, 0.5  # under `retina_focus`, where the first component has 1
LOOK_PENALTY = 100  # times a plain reading's, since these and their changes are many and noisy


class Retina(SineFeatures):
    """The state is the last u, then 1 once there is one, and then the sine extractor's."""

    settings: RetinaSettings

    def check_interface(self) -> None:
        if not self.interface.pictures:
            raise InputError("Model 'retina' needs a picture. Choose 'sine' for numbers alone.")
        if self._pooled_size > MAX_POOLED:
            raise InputError(f"pictures × retina_filters × retina_patterns² may be at most {MAX_POOLED:,}.")
        if self._seen > MAX_SEEN:
            raise InputError(
                f"retina_products would give {self._seen:,} readings, and the limit is {MAX_SEEN:,}. "
                "Lower retina_readings, or turn it off."
            )

    @property
    def reading_count(self) -> int:
        return self._seen + self.interface.actions.logits + self.interface.vector_size

    @property
    def state_size(self) -> int:
        return self._kept + 1 + super().state_size

    @property
    def last_action(self) -> slice:
        return slice(self._seen, self._seen + self.interface.actions.logits)

    @property
    def array_shapes(self) -> dict[str, tuple[int, ...]]:
        return super().array_shapes | {
            "axes": (self._pooled_size, self._kept),
            "centre": (self._pooled_size,),
        }

    @property
    def fingerprint(self) -> list[float]:
        return super().fingerprint + self.fingerprint_of([np.vstack(each.filters) for each in self._poolings])

    def numbers(self, inputs: Inputs) -> np.ndarray:
        pooled = [pooling(pictures) for pooling, pictures in zip(self._poolings, inputs, strict=False)]
        return np.hstack([*pooled, *inputs[len(pooled) :]])

    def __call__(
        self, inputs: Inputs, states: np.ndarray, last: Call | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        numbers = self.numbers(inputs)
        looks = self._project(numbers[:, : self._pooled_size] - self._axes[1])
        return self._onward(looks, numbers[:, self._pooled_size :], states, super().__call__, np)

    def in_keras(self, inputs: Sequence[Any], states: Any) -> tuple[Any, Any]:
        from rcrc_keras.models.backend import keras

        ops, (axes, centre) = keras.ops, self._axes
        pooled = [
            each.in_keras(pictures, ops) for each, pictures in zip(self._poolings, inputs, strict=False)
        ]
        looks = ops.matmul(ops.concatenate(pooled, axis=1) - centre, axes)
        vectors = inputs[-1] if self.interface.numbers else looks[:, :0]
        return self._onward(looks, vectors, states, super().in_keras, ops)

    def _onward(self, looks: Any, vectors: Any, states: Any, sines: Any, ops: Any) -> tuple[Any, Any]:
        kept, actions = self._kept, states[:, -self.interface.actions.logits :]
        change = (looks - states[:, :kept]) * states[:, kept : kept + 1]
        features, echoes = sines(
            [self._readings(looks, change, actions, vectors, ops)], states[:, kept + 1 :]
        )
        return features, ops.concatenate([looks, ops.ones_like(looks[:, :1]), echoes], axis=1)

    def _readings(self, looks: Any, change: Any, actions: Any, vectors: Any, ops: Any) -> Any:
        products = [part * actions[:, i : i + 1] for i in range(self._factors) for part in (looks, change)]
        return ops.concatenate([looks, change, *products, actions, vectors], axis=1)

    def refitted(
        self, numbers: np.ndarray, logits: np.ndarray, is_final: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        pooled, vectors = np.hsplit(numbers, [self._pooled_size])
        sample = pooled[:: -(-len(pooled) // FITTING_ROWS)]
        centre = sample.mean(axis=0, dtype=float).astype(np.float32)
        axes = self._principal_axes(sample - centre)
        looks = pooled @ axes - centre @ axes
        has_past = np.append(False, ~is_final[:-1])[:, None]
        changes = (looks - np.roll(looks, 1, axis=0)) * has_past
        actions = np.roll(self.interface.actions.as_input(logits), 1, axis=0) * has_past
        readings = self._readings(looks, changes, actions, vectors, np).astype(np.float32, copy=False)
        means, variances = readings.mean(axis=0, dtype=float), readings.var(axis=0, dtype=float)
        for group in np.split(variances[: 2 * self._kept], 2):
            group += WEAK_AXIS * group.mean()
        # Products keep their reading's scale, or those of a rare action would be blown up.
        variances[: self._seen] = np.resize(variances[: 2 * self._kept], self._seen)
        own = {"axes": axes, "centre": centre}
        return self.scaled(means, variances, readings, logits, is_final, own)

    def _principal_axes(self, centred: np.ndarray) -> np.ndarray:
        """Every filter counts alike, so that a small thing of its own colour is not lost."""
        shape = (len(self._poolings), self.settings.retina_patterns**2, self.settings.retina_filters)
        powers = np.square(centred).mean(axis=0).reshape(shape).sum(axis=1, keepdims=True)
        gains = np.broadcast_to((powers + QUIET_FILTER * powers.mean() + 1e-12) ** -0.5, shape).ravel()
        centred = centred * gains
        # A few rounds of power iteration find the leading axes far sooner than a full decomposition.
        axes = stream(self.settings.seed, "axes").standard_normal((len(gains), self._kept + 16), np.float32)
        for _ in range(3):
            axes = np.linalg.qr(centred.T @ (centred @ axes)).Q
        scores = centred @ axes
        order = np.linalg.eigh(scores.T @ scores).eigenvectors[:, ::-1][:, : self._kept]
        return (gains[:, None] * axes @ order).astype(np.float32)

    def penalties(self, variances: np.ndarray) -> np.ndarray:
        penalties = super().penalties(variances)
        penalties[: self._seen] *= LOOK_PENALTY
        return penalties

    def suits(self, numbers: np.ndarray) -> bool:
        (axes, centre), deviations = self._axes, self.arrays["deviations"][: self._kept]
        looks = numbers[:, : self._pooled_size] @ axes - centre @ axes
        return bool((np.sqrt(np.square(looks).mean(axis=0)) <= 2 * deviations).all())

    @cached_property
    def _emphasis(self) -> tuple[float, ...]:
        """A sine of hundreds of equal readings is mostly noise, and one of a few can multiply them."""
        if not (focus := self.settings.retina_focus):
            return super()._emphasis
        looks = 1 / (1 + (np.arange(self._kept) / focus) ** 2)
        seen = np.resize([looks, CHANGE_EMPHASIS * looks], self._seen)
        return (*seen, *[OTHER_EMPHASIS] * (self.reading_count - self._seen))

    @cached_property
    def _poolings(self) -> list[Pooling]:
        settings = self.settings
        sizes = settings.retina_filters, settings.image_size, settings.retina_patterns
        return [
            outline_pooling_for(settings.seed, index, *sizes)
            if settings.retina_sees == "outlines"
            else pooling_for(settings.seed, index, picture.channels, *sizes)
            for index, picture in enumerate(self.interface.pictures)
        ]

    @cached_property
    def _pooled_size(self) -> int:
        return len(self.interface.pictures) * self.settings.retina_filters * self.settings.retina_patterns**2

    @cached_property
    def _kept(self) -> int:
        return min(self.settings.retina_readings, self._pooled_size)

    @cached_property
    def _factors(self) -> int:
        return self.interface.actions.logits if self.settings.retina_products else 0

    @cached_property
    def _seen(self) -> int:
        """How many readings come from the pictures."""
        return 2 * self._kept * (1 + self._factors)

    @cached_property
    def _axes(self) -> list[np.ndarray]:
        return [self.arrays.get(key, np.zeros(self.array_shapes[key], "f4")) for key in ("axes", "centre")]

    @cached_property
    def _project(self) -> Linear:
        return Linear(self._axes[0])
