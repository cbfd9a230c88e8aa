"""A user's layers joined to an environment's observations, and their way to a snapshot and back."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError, first_line
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.random_network import keras_layers  # noqa: F401 (registers ours with Keras)
from rcrc_keras.models.extractors.supplied.snapshot import Snapshot
from rcrc_keras.models.extractors.supplied.vetting import specs_in, vetted
from rcrc_keras.seeds import stream

MAX_BYTES, MAX_FEATURES, MAX_ARCHITECTURE = 500_000_000, 8192, 4_000_000
ops = keras.ops


@dataclass(frozen=True)
class Network:
    """The features are [the encoder's outputs; the numbers that it did not take; the cell's output; 1]."""

    encoder: Any = None
    cell: Any = None

    @classmethod
    def of(cls, given: Any) -> Self:
        parts = [_opened(part) for part in (given if isinstance(given, list | tuple) else [given])]
        parts = [part.cell if isinstance(part, keras.layers.RNN) else part for part in parts]
        kinds = [hasattr(part, "state_size") for part in parts]
        if kinds not in ([False], [True], [False, True]) or not all(
            isinstance(p, keras.Layer) for p in parts
        ):
            raise InputError(
                "extractor must be a Keras model, a recurrent cell, or [model, cell]; got "
                f"{', '.join(type(part).__name__ for part in parts)}."
            )
        return cls(None if kinds[0] else parts[0], parts[-1] if kinds[-1] else None)

    @classmethod
    def rebuilt(cls, snapshot: Snapshot, interface: Interface, image_size: int) -> Self:
        try:
            vetted(configs := json.loads(snapshot.architecture))
            network = cls(*keras.saving.deserialize_keras_object(configs, safe_mode=True))
            network.tried(interface, image_size)  # within Keras's own loader, nothing is built until then
            for variable, array in zip(network._variables, snapshot.weights, strict=True):
                variable.assign(array.astype(variable.dtype))
            for layer in (layer for part in network._parts for layer in part._flatten_layers()):
                if isinstance(layer, keras.layers.Normalization):
                    layer.finalize_state()
        except InputError:
            raise
        except Exception as error:  # each layer has its own
            raise InputError(f"Keras cannot build the extractor from its config: {_cause(error)}") from error
        return network

    @property
    def state_sizes(self) -> list[int]:
        return keras.tree.flatten(self.cell.state_size) if self.cell else []

    @property
    def image_size(self) -> int | None:
        """The side of the pictures that the encoder was built for."""
        return next((shape[1] for shape, _ in self._wanted if len(shape) == 4), None)

    def __call__(self, inputs: Sequence[Any], states: Any) -> tuple[Any, Any]:
        taken = len(self._wanted) or int(self.encoder is not None)
        parts = list(inputs[taken:])
        if taken > len(inputs) or any(len(part.shape) > 2 for part in parts):
            raise ValueError(f"it takes {taken} of {len(inputs)} inputs, and only numbers can go around it")
        if self.encoder:
            wanted = self._wanted or [((), "float32")]
            fed = [_as_input(given, *kind) for given, kind in zip(inputs, wanted, strict=False)]
            names = getattr(self.encoder, "input", None) if self._wanted else None
            fed = keras.tree.pack_sequence_as(names, fed) if isinstance(names, dict | list) else fed[0]
            outputs = keras.tree.flatten(self.encoder(fed, training=False))
            parts = [*map(_as_rows, outputs), *parts]
        if self.cell:
            ends = np.cumsum(self.state_sizes).tolist()
            before = [states[:, end - size : end] for end, size in zip(ends, self.state_sizes, strict=True)]
            output, after = self.cell(ops.concatenate(parts, axis=1), before, training=False)
            parts.append(_as_rows(output))
            states = ops.concatenate(list(map(_as_rows, keras.tree.flatten(after))), axis=1)
        return ops.concatenate([*parts, ops.ones_like(parts[0][:, :1])], axis=1), states

    def tried(self, interface: Interface, image_size: int) -> np.ndarray:
        """Its features of two random observations. Also the check that it can read them."""
        random = stream(0, "trial")
        sides = (2, image_size, image_size)
        inputs = [random.integers(0, 256, (*sides, each.channels), np.uint8) for each in interface.pictures]
        inputs += [random.random((2, interface.vector_size), np.float32)] * bool(interface.numbers)
        try:
            features = self(inputs, random.random((2, sum(self.state_sizes)), np.float32))[0]
        except Exception as error:  # each layer has its own
            raise InputError(
                f"The extractor cannot read {interface.observed()}, which it is given as "
                f"{' and '.join(str((None, *each.shape[1:])) for each in inputs)}: {_cause(error)}"
            ) from error
        if features.shape[1] - 1 > MAX_FEATURES:
            raise InputError(
                f"The extractor gives {features.shape[1] - 1:,} features, and the limit is {MAX_FEATURES:,}. "
                "End it with pooling or a Dense layer."
            )
        return ops.convert_to_numpy(features)

    def snapshot(self, interface: Interface, image_size: int) -> Snapshot:
        features = self.tried(interface, image_size)  # which also builds a layer that is new
        weights = [variable.numpy() for variable in self._variables]
        weights = [
            w.astype(np.float32 if w.itemsize <= 4 and w.dtype.kind != "i" else float) for w in weights
        ]
        if (size := sum(array.nbytes for array in weights)) > MAX_BYTES:
            raise InputError(f"The extractor's weights take {size:,} bytes, and the limit is {MAX_BYTES:,}.")
        if not all(np.isfinite(array).all() for array in weights):
            raise InputError("The extractor's weights hold NaN or infinity.")
        snapshot = Snapshot.of(self._architecture(), weights)
        again = Network.rebuilt(snapshot, interface, image_size).tried(interface, image_size)
        if not np.allclose(again, features, rtol=1e-3, atol=1e-4, equal_nan=True):
            raise InputError(
                "The extractor gives other features once it is saved and loaded. It must draw no random "
                "numbers, and each of your layers needs a get_config with all of its arguments."
            )
        return snapshot

    def _architecture(self) -> str:
        try:
            configs = keras.saving.serialize_keras_object([self.encoder, self.cell])
            configs = json.loads(json.dumps(configs))
        except (NotImplementedError, TypeError, ValueError) as error:
            raise InputError(f"Keras cannot save the extractor: {_cause(error)}") from error
        for spec in specs_in(configs):
            spec.pop("compile_config", None)
            if str(spec.get("module")).startswith(("keras", "rcrc_keras")) and isinstance(
                spec["config"], dict
            ):
                # The weights replace whatever these would give, and they may be slow, large or not Keras's.
                spec["config"] |= {key: "zeros" for key in spec["config"] if key.endswith("_initializer")}
        if len(text := json.dumps(configs)) > MAX_ARCHITECTURE:
            raise InputError(f"The extractor's config is over {MAX_ARCHITECTURE:,} characters long.")
        return text

    @property
    def _parts(self) -> list[Any]:
        return [part for part in (self.encoder, self.cell) if part is not None]

    @property
    def _variables(self) -> list[Any]:
        return [variable for part in self._parts for variable in part.weights]

    @property
    def _wanted(self) -> list[tuple[tuple, str]]:
        """The shape and type of each input, where the encoder declares them."""
        return [(each.shape, each.dtype) for each in getattr(self.encoder, "inputs", None) or []]


def _opened(part: Any) -> Any:
    if not isinstance(part, str | Path):
        return part
    try:
        return keras.saving.load_model(Path(part).resolve(strict=True), compile=False)
    except Exception as error:
        raise InputError(f"Cannot open the extractor {str(part)!r:.200}: {_cause(error)}") from error


def _as_input(given: Any, shape: tuple, dtype: str) -> Any:
    if len(given.shape) == 4:
        return given if dtype == "uint8" else ops.cast(given, "float32") / 255
    fits = shape and None not in shape[1:] and math.prod(shape[1:]) == given.shape[1]
    return ops.reshape(given, (-1, *shape[1:])) if fits else given


def _as_rows(x: Any) -> Any:
    return ops.reshape(ops.cast(x, "float32"), (-1, math.prod(x.shape[1:])))


def _cause(error: Exception) -> str:
    """Keras puts the cause in bold, between where it happened and the arguments."""
    text = str(error).rpartition("\x1b[1m")[2].partition("\x1b[0m")[0]
    return first_line(ValueError(text.strip() or type(error).__name__))
