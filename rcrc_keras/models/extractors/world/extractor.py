"""z = the VAE's means of the picture;  (h, c) = LSTM([last z; last action], (h, c))

The features are [z; h; 1], or [z; 1] for the model `vae`. The state is [h; c; last z; last action].
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from hashlib import sha256
from itertools import pairwise
from typing import Any

import numpy as np

from rcrc_keras.envs.spaces.interface import Inputs
from rcrc_keras.errors import InputError
from rcrc_keras.models import processor
from rcrc_keras.models.extractors.extractor import Call, Extractor
from rcrc_keras.models.extractors.world.settings import CODE_SIZE, FILTERS, IMAGE_SIZE, KERNEL, WorldSettings

# Each job brings its own copy of the extractor, and compiling takes longer than playing a batch.
_compiled: dict[str, Callable] = {}
MAX_COMPILED = 2


class WorldModel(Extractor[WorldSettings]):
    def __post_init__(self) -> None:
        if len(self.interface.pictures) != 1 or self.interface.numbers:
            raise InputError(
                f"Model {self.settings.model!r} needs one picture and nothing else, got "
                f"{self.interface.observed()}. The setting `observation` can choose one."
            )
        super().__post_init__()

    @property
    def size(self) -> int:
        return self.settings.latents + self._units + 1

    @property
    def state_size(self) -> int:
        return 2 * self._units + self._drive_size if self._units else 0

    @property
    def is_rowwise(self) -> bool:
        return not processor.has_gpu()

    @property
    def array_shapes(self) -> dict[str, tuple[int, ...]]:
        """In the order of the encoder's weights, and then the cell's."""
        depths = pairwise((self.interface.pictures[0].channels, *FILTERS))
        kernels: dict[str, tuple] = {f"conv{n}": (KERNEL, KERNEL, *pair) for n, pair in enumerate(depths, 1)}
        shapes: dict[str, tuple[int, ...]] = {}
        for name, shape in (kernels | {"means": (CODE_SIZE, self.settings.latents)}).items():
            shapes |= {f"{name}_kernel": shape, f"{name}_bias": shape[-1:]}
        if gates := 4 * self._units:
            shapes |= {"lstm_kernel": (self._drive_size, gates), "lstm_recurrent": (self._units, gates)}
            shapes |= {"lstm_bias": (gates,)}
        return shapes

    def __call__(
        self, inputs: Inputs, states: np.ndarray, last: Call | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        both = self._step(inputs[0], states)
        return both[:, : self.size], both[:, self.size :]

    def in_keras(self, inputs: Sequence[Any], states: Any) -> tuple[Any, Any]:
        from rcrc_keras.models.backend import keras

        ops, units, (encoder, cell) = keras.ops, self._units, self._networks
        latents = encoder(inputs[0])[0]
        one = ops.ones_like(latents[:, :1])
        if not cell:
            return ops.concatenate([latents, one], axis=1), states
        hidden, memory = cell(states[:, 2 * units :], [states[:, :units], states[:, units : 2 * units]])
        return ops.concatenate([latents, hidden, one], axis=1), ops.concatenate([*memory, latents], axis=1)

    def after(self, states: Any, logits: Any, ops: Any = np) -> Any:
        if not self._units:
            return states
        return ops.concatenate([states, self.interface.actions.as_input(logits, ops)], axis=1)

    @property
    def _units(self) -> int:
        return self.settings.lstm_units * self.settings.has_memory

    @property
    def _drive_size(self) -> int:
        return self.settings.latents + self.interface.actions.logits

    @cached_property
    def _networks(self) -> tuple[Any, Any]:
        from rcrc_keras.models.backend import outside_traces
        from rcrc_keras.models.extractors.world.networks import build_cell, build_encoder

        with outside_traces():
            encoder = build_encoder(self.settings, self.interface.pictures[0].channels)
            cell = build_cell(self.settings, self.interface.actions.logits) if self._units else None
            weights = [*encoder.weights, *(cell.weights if cell else ())]
            for variable, name in zip(weights, self.array_shapes, strict=True):
                if self.arrays:
                    variable.assign(self.arrays[name])
        return encoder, cell

    @cached_property
    def _step(self) -> Callable:
        digest = sha256(f"{self.settings!r} {self.array_shapes} {self.interface.actions!r}".encode())
        for array in self.arrays.values():
            digest.update(array.tobytes())
        if (key := digest.hexdigest()) not in _compiled:
            for old in list(_compiled)[: 1 - MAX_COMPILED]:
                del _compiled[old]
            _compiled[key] = self._on_gpu() if processor.has_gpu() else self._on_processor()
        return _compiled[key]

    def _on_processor(self) -> Callable:
        from rcrc_keras.models.extractors.world.cpu_step import CpuStep  # loads compiled code

        blank = {name: np.zeros(shape, np.float32) for name, shape in self.array_shapes.items()}
        return CpuStep(self.arrays or blank, self.settings.precision)

    def _on_gpu(self) -> Callable:
        from rcrc_keras.models.backend import compile_for_batches, keras

        picture = (None, IMAGE_SIZE, IMAGE_SIZE, self.interface.pictures[0].channels)
        inputs = [keras.KerasTensor(picture, "uint8"), keras.KerasTensor((None, self.state_size))]
        return compile_for_batches(
            lambda x, states: keras.ops.concatenate(self.in_keras([x], states), axis=1), inputs
        )
