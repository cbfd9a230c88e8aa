"""The extractor that runs a user's layers."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from rcrc_keras.envs.spaces.interface import Inputs, Interface
from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import BACKEND, BatchFunction, compile_for_batches, keras, outside_traces
from rcrc_keras.models.extractors.extractor import Call, Extractor, keras_inputs
from rcrc_keras.models.extractors.supplied.network import Network
from rcrc_keras.models.extractors.supplied.settings import SuppliedSettings
from rcrc_keras.models.extractors.supplied.snapshot import Snapshot
from rcrc_keras.models.extractors.supplied.vetting import vetted
from rcrc_keras.models.onnx_graphs import compile_for_small_batches

VECTOR_PENALTY = 0.01


class Supplied(Extractor[SuppliedSettings]):
    @property
    def size(self) -> int:
        return self._built.size

    @property
    def state_size(self) -> int:
        return self._built.state_size

    def __call__(
        self, inputs: Inputs, states: np.ndarray, last: Call | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        both = self._built.step(states, *inputs)
        if not np.isfinite(both).all():
            raise InputError("The extractor gave NaN or infinity.")
        return both[:, : self.size], both[:, self.size :]

    def in_keras(self, inputs: Sequence[Any], states: Any) -> tuple[Any, Any]:
        return self._built.network(inputs, states)

    def penalties(self, variances: np.ndarray) -> np.ndarray:
        """The presets for vectors expect standardised readings, and would drown small ones, like angles."""
        return variances if self.interface.pictures else VECTOR_PENALTY * variances

    @cached_property
    def _built(self) -> _Built:
        return _built(self._snapshot, self.interface, self.settings.image_size)

    @property
    def _snapshot(self) -> Snapshot:
        if not ((snapshot := self.settings.extractor) and snapshot.architecture):
            raise InputError(f"These settings hold only the name {snapshot}. Pass that model as extractor.")
        return snapshot

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker also gets the classes that the user has registered for it."""
        return _with_classes, (vetted(json.loads(self._snapshot.architecture)), self.settings, self.interface)


class _Built:
    def __init__(self, snapshot: Snapshot, interface: Interface, image_size: int) -> None:
        with outside_traces():
            self.network = Network.rebuilt(snapshot, interface, image_size)
            self.size = self.network.tried(interface, image_size).shape[1]
        self.state_size = sum(self.network.state_sizes)
        self._is_light = not interface.pictures
        self._inputs = [keras.KerasTensor((None, self.state_size)), *keras_inputs(interface, image_size)]

    @cached_property
    def step(self) -> BatchFunction:
        def joined(states: Any, *inputs: Any) -> Any:
            return keras.ops.concatenate(self.network(inputs, states), axis=1)

        if self._is_light and BACKEND == "tensorflow":  # the cost of a call is then most of a step
            with suppress(Exception):  # not every layer has a form in ONNX, and each fails in its own way
                return compile_for_small_batches(joined, self._inputs)
        return compile_for_batches(joined, self._inputs)


_built = lru_cache(maxsize=2)(_Built)


def _with_classes(classes: dict[str, Any], settings: SuppliedSettings, interface: Interface) -> Supplied:
    keras.saving.get_custom_objects().update(classes)
    return Supplied(settings, interface)
