"""The whole fixed part of an agent: visual features, then the reservoir."""

import os
from functools import cached_property

import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.envs.interface import Interface
from rcrc_keras.models.backend import keras, tf
from rcrc_keras.models.esn import ESNCell
from rcrc_keras.models.initializers import EchoState, SeededNormal
from rcrc_keras.models.visual import build_visual_model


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
    """

    def __init__(self, config: Config, interface: Interface, fast: bool = True) -> None:
        shape = interface.input_shape(config)
        self.visual = None if interface.white is None else build_visual_model(config, fast, shape[-1])
        self.reservoir = build_reservoir(config) if config.has_reservoir else None
        self.state_size = config.reservoir if self.reservoir else 0
        if self.reservoir:
            self.reservoir.build((None, config.features if self.visual else shape[0]))
        layers = self.visual.layers if self.visual else []
        self._has_conv2d = any(isinstance(layer, keras.layers.Conv2D) for layer in layers)
        # One signature for every batch size, so that nothing is traced twice.
        self._traced = tf.function(self.step, autograph=False).get_concrete_function(
            tf.TensorSpec((None, *shape), "uint8" if self.visual else "float32"),
            tf.TensorSpec((None, self.state_size)),
        )

    def initial_states(self, count: int) -> np.ndarray:
        return np.zeros((count, self.state_size), np.float32)

    def step(self, observations: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        seen = self.visual(keras.ops.cast(observations, "float32") / 255) if self.visual else observations
        if self.reservoir:
            states, _ = self.reservoir(seen, [states])
        return keras.ops.concatenate([seen, states, keras.ops.ones_like(seen[:, :1])], axis=1), states

    def __call__(self, observations: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = len(states)
        if count == 1 and self._has_conv2d and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0":
            # For a lone picture, TensorFlow 2.22 can pick a oneDNN kernel that is 300 times slower.
            observations, states = observations.repeat(2, axis=0), states.repeat(2, axis=0)
        features, states = self._traced(tf.constant(observations), tf.constant(states))
        return features.numpy()[:count], states.numpy()[:count]  # type: ignore[attr-defined]

    @cached_property
    def fingerprint(self) -> list[float]:
        """One weighted sum for each matrix. Unlike a hash, it forgives rounding in the spectral radius."""
        matrices = [w.numpy() for part in (self.visual, self.reservoir) if part for w in part.weights]
        return [float(np.resize(np.arange(1.0, 102.0) - 50, m.size) @ m.ravel()) for m in matrices]
