"""The whole fixed part of an agent: visual features, then the reservoir."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.models.backend import compile_for_batches, keras
from rcrc_keras.models.extractors.random_network.esn import ESNCell
from rcrc_keras.models.extractors.random_network.initializers import EchoState, SeededNormal
from rcrc_keras.models.extractors.random_network.visual import (
    build_cpu_visual,
    build_visual_model,
    suits_cpu_visual,
)
from rcrc_keras.seeds import stream
from rcrc_keras.settings.threads import ONEDNN

Look = tuple[np.ndarray, np.ndarray]  # a batch of observations, and the features that they gave
_OnArrays = Callable[[np.ndarray, np.ndarray, Look | None], np.ndarray]


def build_reservoir(config: Config) -> ESNCell:
    return ESNCell(
        config.reservoir,
        config.leak_rate,
        SeededNormal(config.seed, "input", config.input_scale, fan_in=config.scaling == "fan_in"),
        EchoState(config.seed, "recurrent", config.sparsity, config.spectral_radius),
        name="reservoir",
    )


class Extractor:
    """One step for a batch: (prepared observations, reservoir states) to (features, next states).

    The features are [visual; reservoir; 1]. Vector observations are their own visual features.
    With several `extractors`, each visual model feeds its own reservoir, and both parts are concatenated.
    The weights follow from the settings and must not be replaced: a call may run on a copy of them.
    """

    def __init__(self, config: Config, interface: Interface, fast: bool = True) -> None:
        shape, copies = interface.input_shape(config), _copies(config)
        has_pictures = interface.white is not None
        self.visuals = [build_visual_model(copy, fast, shape[-1]) for copy in copies if has_pictures]
        self.reservoirs = [build_reservoir(copy) for copy in copies if config.has_reservoir]
        for reservoir in self.reservoirs:
            reservoir.build((None, config.features if has_pictures else shape[0]))
        self.state_size = config.reservoir * len(self.reservoirs)
        states = keras.KerasTensor((None, self.state_size))
        if fast and has_pictures and suits_cpu_visual(config, shape[-1]):
            self._on_arrays = self._with_numba(config, states)
        else:
            observations = keras.KerasTensor((None, *shape), "uint8" if has_pictures else "float32")
            self._on_arrays = self._with_keras(config, (observations, states))

    def initial_states(self, count: int) -> np.ndarray:
        return np.zeros((count, self.state_size), np.float32)

    def step(self, observations: Any, states: Any) -> tuple[Any, Any]:
        """The same as a call, on the backend's tensors."""
        return self._with_states(self._features(observations, states))

    def __call__(
        self, observations: np.ndarray, states: np.ndarray, last: Look | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`last` is a call with as many rows. It saves time where a picture repeats, and changes no bit."""
        return self._with_states(self._on_arrays(observations, states, last))

    def _with_numba(self, config: Config, states: keras.KerasTensor) -> _OnArrays:
        visuals = [build_cpu_visual(config, visual) for visual in self.visuals]
        inputs = (states, *(keras.KerasTensor((None, config.features)) for _ in visuals))
        rest = compile_for_batches(self._join, inputs, config.batch_size)

        def on_arrays(pictures: np.ndarray, states: np.ndarray, last: Look | None) -> np.ndarray:
            pictures = np.asarray(pictures)
            if last is None or (is_new := (pictures != last[0]).any(axis=(1, 2, 3))).all():
                return rest(states, *(visual(pictures) for visual in visuals))
            seen = np.hsplit(last[1][:, : len(visuals) * config.features].copy(), len(visuals))
            for visual, features in zip(visuals, seen, strict=True):
                features[is_new] = visual(pictures[is_new])
            return rest(states, *seen)

        return on_arrays

    def _with_keras(self, config: Config, inputs: tuple[keras.KerasTensor, ...]) -> _OnArrays:
        """Keras rounds by the batch's size, so it computes every row."""
        compiled = compile_for_batches(self._features, inputs, config.batch_size)
        layers = [layer for visual in self.visuals for layer in visual.layers]
        if os.environ.get(ONEDNN) == "0" or not any(isinstance(x, keras.layers.Conv2D) for x in layers):
            return lambda observations, states, _: compiled(observations, states)

        def never_alone(*batches: np.ndarray) -> np.ndarray:
            """For a lone picture, TensorFlow 2.22 can pick a oneDNN kernel that is 300 times slower."""
            count = len(batches[0])
            return compiled(*(batch.repeat(2, axis=0) if count == 1 else batch for batch in batches))[:count]

        return lambda observations, states, _: never_alone(observations, states)

    def _features(self, observations: Any, states: Any) -> Any:
        seen = [visual(keras.ops.cast(observations, "float32") / 255) for visual in self.visuals]
        return self._join(states, *seen or [observations])

    def _join(self, states: Any, *seen: Any) -> Any:
        ops = keras.ops
        remembered = []
        for index, reservoir in enumerate(self.reservoirs):
            state = states[:, index * reservoir.units : (index + 1) * reservoir.units]
            remembered.append(reservoir(seen[index % len(seen)], [state])[0])
        return ops.concatenate([*seen, *remembered, ops.ones_like(seen[0][:, :1])], axis=1)

    def _with_states(self, features: Any) -> tuple[Any, Any]:
        return features, features[:, -1 - self.state_size : -1]

    @cached_property
    def fingerprint(self) -> list[float]:
        """One weighted sum for each matrix. Unlike a hash, it forgives rounding in the spectral radius."""
        matrices = [w.numpy() for part in (*self.visuals, *self.reservoirs) for w in part.weights]
        return [float(np.resize(np.arange(1.0, 102.0) - 50, m.size) @ m.ravel()) for m in matrices]


def _copies(config: Config) -> list[Config]:
    """The settings of each extractor. The first has the run's own seed, so adding more leaves it as it is."""
    seeds = [
        int(stream(config.seed, "extractor", index).integers(2**63)) for index in range(1, config.extractors)
    ]
    return [config.model_copy(update={"seed": seed}) for seed in (config.seed, *seeds)]
