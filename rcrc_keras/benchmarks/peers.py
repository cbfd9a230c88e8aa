"""The paper's model as one would write it in Keras: Conv2D layers and an RNN cell, traced once."""

from collections.abc import Callable

import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.models.backend import compile_for_batches, keras
from rcrc_keras.models.extractors.random_network.keras_layers import build_reservoir, build_visual_model


def plain_keras(config: Config) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """uint8 pictures and reservoir states to [visual; next states; 1]."""
    visual, cell, ops = build_visual_model(config, fast=False), build_reservoir(config), keras.ops
    cell.build(visual.output_shape)

    def step(pictures: np.ndarray, states: np.ndarray) -> np.ndarray:
        seen = visual(ops.cast(pictures, "float32") / 255)
        return ops.concatenate([seen, cell(seen, [states])[0], ops.ones_like(seen[:, :1])], axis=1)

    inputs = keras.KerasTensor(visual.input_shape, "uint8"), keras.KerasTensor((None, config.reservoir))
    return compile_for_batches(step, inputs)
