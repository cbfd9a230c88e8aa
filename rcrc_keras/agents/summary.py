"""An agent's layers and their sizes, read off the Keras graph of its extractor."""

import math
from collections.abc import Iterator

import numpy as np
from tabulate import tabulate

from rcrc_keras.agents.stored import StoredAgent
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.extractor import keras_inputs

type Row = tuple[str, str, list[tuple[int, ...]]]


def summary_of(agent: StoredAgent) -> str:
    fixed = list(_fixed_rows(agent))
    rows = [*((*row, "fixed") for row in fixed), ("controller", "Dense", [agent.readout.shape], "trained")]
    cells = [
        (name, kind, ", ".join(" × ".join(map(str, shape)) for shape in shapes), _count(shapes), use)
        for name, kind, shapes, use in rows
    ]
    total, interface = sum(_count(shapes) for *_, shapes in fixed), agent.extractor.interface
    return "\n".join(
        [
            f"Agent for {agent.settings.env}, model {agent.settings.model!r}, reading {interface.observed()}",
            tabulate(cells, ["Layer", "Kind", "Weights", "Params", ""], intfmt=","),
            f"Total params: {total + agent.readout.size:,}",
            f"Trainable params: {agent.readout.size:,}",
            f"Non-trainable params: {total:,}",
        ]
    )


def _count(shapes: list[tuple[int, ...]]) -> int:
    return sum(map(math.prod, shapes))


def _fixed_rows(agent: StoredAgent) -> Iterator[Row]:
    extractor = agent.extractor
    inputs = keras_inputs(extractor.interface, agent.settings.image_size)
    features, _ = extractor.in_keras(inputs, keras.Input((extractor.state_size,)))
    for operation in keras.Function(keras.utils.get_source_inputs(features), features).operations:
        if isinstance(operation, keras.Layer):
            yield from _layer_rows(operation)
            continue
        # An extractor may also compute with plain arrays.
        arguments = keras.tree.flatten([node.arguments.args for node in operation._inbound_nodes])
        if shapes := [
            each.shape for each in arguments if isinstance(each, np.ndarray) and each.ndim * each.size
        ]:
            yield type(operation).__name__.lower(), "Array", shapes


def _layer_rows(layer: keras.Layer) -> Iterator[Row]:
    parts = [part for part in getattr(layer, "layers", []) if part.weights]
    if parts and sum(len(part.weights) for part in parts) == len(layer.weights):
        for part in parts:
            yield from _layer_rows(part)
    elif layer.weights:
        yield layer.name, type(layer).__name__, [tuple(weight.shape) for weight in layer.weights]
