"""Visual features for each picture, and then the reservoir."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from rcrc_keras.envs.spaces.interface import Inputs, Interface
from rcrc_keras.errors import InputError
from rcrc_keras.models import processor
from rcrc_keras.models.extractors.extractor import Call, Extractor
from rcrc_keras.models.extractors.random_network.settings import MAX_FEATURES, NetworkSettings
from rcrc_keras.models.extractors.random_network.weights import (
    reservoir_weights,
    visual_shapes,
    visual_weights,
)
from rcrc_keras.models.small_products import Linear
from rcrc_keras.seeds import stream


class RandomNetwork(Extractor[NetworkSettings]):
    """The features are [visual; numbers; reservoir; 1].

    With several `extractors`, each has its own visual layers, which feed its own reservoir.
    """

    @property
    def size(self) -> int:
        return self._visual_size + self.interface.vector_size + self.state_size + 1

    @property
    def state_size(self) -> int:
        return self.settings.extractors * self.settings.reservoir * self.settings.has_reservoir

    @property
    def is_rowwise(self) -> bool:
        return not (self.interface.pictures and processor.uses_keras(self.settings))

    @property
    def wants_typical(self) -> bool:
        is_asked = bool(self.interface.pictures) and self.settings.precision == "int8"
        return is_asked and self.is_rowwise and processor.has_fast_integers()

    @property
    def fingerprint(self) -> list[float]:
        return self.layers.fingerprint

    @cached_property
    def layers(self) -> Layers:
        if self._visual_size + self.state_size > MAX_FEATURES:
            raise InputError(
                f"All pictures and reservoirs together may give at most {MAX_FEATURES:,} features."
            )
        return _layers(self.settings, self.interface, tuple(each.tobytes() for each in self.typical))

    def __call__(
        self, inputs: Inputs, states: np.ndarray, last: Call | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.interface.pictures and processor.has_gpu():
            features = self._on_gpu(*inputs, states)
            return features, features[:, -1 - self.state_size : -1]
        seen, width = [], self.settings.features
        for index, visual in enumerate(self.layers.fastest_visuals):
            pictures = inputs[picture := index % len(self.interface.pictures)]
            if (
                last
                and self.is_rowwise
                and not (is_new := (pictures != last[0][picture]).any(axis=(1, 2, 3))).all()
            ):
                seen.append(last[1][:, index * width : (index + 1) * width].copy())
                seen[-1][is_new] = visual(pictures[is_new])
            else:
                seen.append(visual(pictures))
        return self._join(seen, inputs, states, self.layers.fastest_reservoirs, np)

    def in_keras(self, inputs: Sequence[Any], states: Any) -> tuple[Any, Any]:
        from rcrc_keras.models.backend import keras

        visuals, reservoirs = self.layers.in_keras
        pictures = [keras.ops.cast(x, "float32") / 255 for x in inputs[: len(self.interface.pictures)]]
        seen = [visual(pictures[index % len(pictures)]) for index, visual in enumerate(visuals)]
        return self._join(seen, inputs, states, reservoirs, keras.ops)

    def _on_gpu(self, *batches: np.ndarray) -> np.ndarray:
        """The whole step in one call: on the processor, the reservoir would take longer than all the rest."""
        from rcrc_keras.models.backend import compile_for_batches, keras

        if not self.layers.whole_step:
            tensors = [keras.KerasTensor((None, *batch.shape[1:]), batch.dtype.name) for batch in batches]
            self.layers.whole_step = compile_for_batches(lambda *x: self.in_keras(x[:-1], x[-1])[0], tensors)
        return self.layers.whole_step(*batches)

    def _join(
        self, seen: list, inputs: Sequence[Any], states: Any, reservoirs: list[Callable], ops: Any
    ) -> tuple[Any, Any]:
        pictures, units = len(self.interface.pictures), self.settings.reservoir
        numbers, remembered = inputs[pictures:], []
        for index, reservoir in enumerate(reservoirs):
            drive = ops.concatenate([*seen[index * pictures : (index + 1) * pictures], *numbers], axis=1)
            remembered.append(reservoir(drive, [states[:, index * units : (index + 1) * units]])[0])
        parts = [*seen, *numbers, *remembered]
        features = ops.concatenate([*parts, ops.ones_like(parts[0][:, :1])], axis=1)
        return features, features[:, -1 - self.state_size : -1]

    @property
    def _visual_size(self) -> int:
        return self.settings.extractors * len(self.interface.pictures) * self.settings.features


class Layers:
    """The weights that follow from the seed, and the two ways of running them."""

    def __init__(self, settings: NetworkSettings, interface: Interface, typical: tuple[bytes, ...]) -> None:
        # The first of each has the run's own seed, so adding more leaves it as it is.
        copies = [_reseeded(settings, "extractor", index) for index in range(settings.extractors)]
        self._visuals = [
            (_reseeded(copy, "picture", index), picture.channels)
            for copy in copies
            for index, picture in enumerate(interface.pictures)
        ]
        side = settings.image_size
        pictures = typical or [bytes(side**2 * picture.channels) for picture in interface.pictures]
        self._typical = [
            np.frombuffer(each, np.uint8).reshape(side, side, -1) for _ in copies for each in pictures
        ]
        self.whole_step: Callable | None = None
        self._reservoirs = copies if settings.has_reservoir else []
        self._drive_size = len(interface.pictures) * settings.features + interface.vector_size
        for picture in interface.pictures:  # which refuses too many weights, before any is drawn
            visual_shapes(settings, picture.channels, len(interface.pictures))
        self.visual_weights = [visual_weights(*visual) for visual in self._visuals]
        self.reservoir_weights = [reservoir_weights(copy, self._drive_size) for copy in self._reservoirs]

    @cached_property
    def fingerprint(self) -> list[float]:
        parts = self.visual_weights + self.reservoir_weights
        return Extractor.fingerprint_of([matrix for part in parts for matrix in part])

    @cached_property
    def fastest_visuals(self) -> list[Callable]:
        if not self._visuals:
            return []
        from rcrc_keras.models.extractors.random_network.visual import fastest_visual  # loads compiled code

        visuals = zip(self._visuals, self.visual_weights, self._typical, strict=True)
        return [fastest_visual(settings, kernels, typical) for (settings, _), kernels, typical in visuals]

    @cached_property
    def fastest_reservoirs(self) -> list[Callable]:
        return [
            _Reservoir(w, s.leak_rate) for w, s in zip(self.reservoir_weights, self._reservoirs, strict=True)
        ]

    @cached_property
    def in_keras(self) -> tuple[list[Callable], list[Callable]]:
        from rcrc_keras.models.backend import outside_traces
        from rcrc_keras.models.extractors.random_network.keras_layers import (
            build_reservoir,
            build_visual_model,
        )

        with outside_traces():
            cells = list(map(build_reservoir, self._reservoirs))
            for cell in cells:
                cell.build((None, self._drive_size))
            # An exported agent mostly plays one frame at a time.
            return [build_visual_model(copy, True, channels, 1) for copy, channels in self._visuals], [*cells]


class _Reservoir:
    """`ESNCell` on NumPy arrays."""

    def __init__(self, weights: list[np.ndarray], leak_rate: float) -> None:
        self._product, self._leak_rate = Linear(np.vstack(weights)), leak_rate

    def __call__(self, inputs: np.ndarray, states: list[np.ndarray]) -> list[np.ndarray]:
        drive = self._product(np.concatenate([inputs, *states], axis=1))
        return [(1 - self._leak_rate) * states[0] + self._leak_rate * np.tanh(drive)]


_layers = lru_cache(maxsize=2)(Layers)


def _reseeded(settings: NetworkSettings, name: str, index: int) -> NetworkSettings:
    seed = int(stream(settings.seed, name, index).integers(2**63)) if index else settings.seed
    return settings.model_copy(update={"seed": seed})
