"""The echo state network, as a cell for `keras.layers.RNN`."""

import random
from typing import Any

import numpy as np

from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import keras, outside_traces
from rcrc_keras.models.extractors.random_network.initializers import EchoState, Matrix, SeededNormal

SPECTRAL_RADIUS, SPARSITY, INPUT_SCALE = 0.95, 0.8, 0.5
FEWEST_SPARSE_UNITS = 16  # fewer could be left with no loop


@keras.saving.register_keras_serializable("rcrc")
class ESNCell(keras.layers.Layer):
    """A reservoir: x' = (1 − α)·x + α·tanh(u·W_in + x·W). Both matrices stay fixed.

    u is (batch, inputs), and x is (batch, units). So W[i, j] is the link from unit i to unit j.

    Args:
        units: The size of x.
        leak_rate: α, in (0, 1]. A smaller one gives a slower, longer memory.
        kernel_initializer: W_in, as a matrix or a Keras initializer. By default N(0, 0.5² / inputs).
        recurrent_initializer: W, likewise, or a SciPy sparse matrix. By default Gaussian, with 80% zeros.
        spectral_radius: W is scaled so that this is its largest absolute eigenvalue. Without it, your own W
            is used as it is, and the default one gets 0.95.
        seed: Fixes the default matrices. Without it, they follow `keras.utils.set_random_seed`.
        **kwargs: Those of any Keras layer, such as `name`.

    Example:
        >>> ring = np.roll(np.eye(100), 1, axis=1)
        >>> cell = rc.ESNCell(100, recurrent_initializer=ring, spectral_radius=0.9)
        >>> tuple(keras.layers.RNN(cell, return_sequences=True)(np.ones((2, 50, 3))).shape)
        (2, 50, 100)
    """

    def __init__(
        self,
        units: int,
        leak_rate: float = 0.8,
        kernel_initializer: Any = None,
        recurrent_initializer: Any = None,
        spectral_radius: float | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"trainable": False, **kwargs})
        if not isinstance(units, int | np.integer) or units < 1:
            raise InputError(f"units must be a positive integer, got {units!r}.")
        if not 0 < leak_rate <= 1:
            raise InputError(f"leak_rate must be in (0, 1], got {leak_rate}.")
        if not 0 <= (spectral_radius or 0) < np.inf:
            raise InputError(f"spectral_radius must be finite and at least 0, got {spectral_radius}.")
        self.units = self.state_size = self.output_size = int(units)
        self.leak_rate = float(leak_rate)
        self.spectral_radius = None if spectral_radius is None else float(spectral_radius)
        seed = random.getrandbits(31) if seed is None else int(seed)  # as Keras's own initializers do
        if kernel_initializer is None:
            kernel_initializer = SeededNormal(seed, "input", INPUT_SCALE, fan_in=True)
        if recurrent_initializer is None:
            sparsity = SPARSITY * (self.units >= FEWEST_SPARSE_UNITS)
            recurrent_initializer = EchoState(seed, "recurrent", sparsity, SPECTRAL_RADIUS)
        self.kernel_initializer = _initializer(kernel_initializer)
        self.recurrent_initializer = _initializer(recurrent_initializer)

    def build(self, inputs_shape: tuple[Any, ...]) -> None:
        self.kernel = self.add_weight(
            shape=(inputs_shape[-1], self.units), initializer=self.kernel_initializer, name="kernel"
        )
        self.recurrent_kernel = self.add_weight(
            shape=(self.units, self.units), initializer=self._scaled_recurrent, name="recurrent_kernel"
        )

    def call(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        (state,) = keras.tree.flatten(states)
        drive = keras.ops.matmul(inputs, self.kernel) + keras.ops.matmul(state, self.recurrent_kernel)
        state = (1 - self.leak_rate) * state + self.leak_rate * keras.ops.tanh(drive)
        return state, [state]

    def get_config(self) -> dict[str, Any]:
        config = {"units": self.units, "leak_rate": self.leak_rate, "spectral_radius": self.spectral_radius}
        for key, weight in (("kernel_initializer", "kernel"), ("recurrent_initializer", "recurrent_kernel")):
            initializer = getattr(self, key)
            if self.built and not _is_loadable(initializer):
                initializer = Matrix(getattr(self, weight).numpy())
            config[key] = keras.initializers.serialize(initializer)
        return super().get_config() | config

    def _scaled_recurrent(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        with outside_traces():
            matrix = keras.ops.convert_to_numpy(self.recurrent_initializer(shape, dtype=dtype))
        if self.spectral_radius is not None and matrix.any():
            if (radius := np.abs(np.linalg.eigvals(matrix.astype(float))).max()) < 1e-6 * np.abs(
                matrix
            ).max():
                raise InputError("The recurrent matrix has no loop to scale. Leave out spectral_radius.")
            matrix = (matrix * (self.spectral_radius / radius)).astype(matrix.dtype)
        return keras.ops.convert_to_tensor(matrix, dtype)


def _initializer(given: Any) -> Any:
    return (
        keras.initializers.get(given) if isinstance(given, str | dict) or callable(given) else Matrix(given)
    )


def _is_loadable(initializer: Any) -> bool:
    kind = type(initializer)
    return kind.__module__.startswith("keras.") or kind in keras.saving.get_custom_objects().values()
