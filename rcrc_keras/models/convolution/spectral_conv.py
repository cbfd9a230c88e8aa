"""Conv2D computed in the frequency domain, for large fixed kernels."""

import math
from typing import Any

import numpy as np

from rcrc_keras.models.backend import keras, outside_traces
from rcrc_keras.models.convolution.spectral_plan import SpectralPlan

ops = keras.ops


class _Products:
    """The five matrices. They follow from the kernel, so they are not weights and are not saved."""

    def __init__(self, plan: SpectralPlan, kernel: np.ndarray, dtype: str) -> None:
        self._plan = plan
        # Arrays, since an export to ONNX would take tensors for further inputs.
        self.down, self.along, self.back, self.up = (m.astype(dtype) for m in plan.transforms())
        self.mixing = keras.Variable(ops.cast(plan.mixing(kernel), dtype), dtype=dtype, trainable=False)

    def renew(self, kernel: np.ndarray) -> None:
        self.mixing.assign(ops.cast(self._plan.mixing(kernel), self.mixing.dtype))


class _Kernel(keras.Variable):
    """A weight that keeps its spectrum up to date."""

    products: _Products

    def assign(self, value: Any) -> Any:
        value = super().assign(value)
        self.products.renew(ops.convert_to_numpy(value))
        return value


@keras.saving.register_keras_serializable("rcrc")
class SpectralConv2D(keras.layers.Layer):
    """activation(conv2d(x, kernel)): `Conv2D` with no bias, on square inputs, and faster for large kernels.

    The kernel cannot be trained, but `set_weights` and `load_weights` replace it as usual.

    Args:
        filters, kernel_size, strides, padding, activation, kernel_initializer: As for Keras's `Conv2D`.
        batch_last: Whether the (input, output) are (height, width, channels, batch). The work is done in
            that layout, so this saves the transposes between two such layers.
        **kwargs: Those of any Keras layer, such as `name`.

    Example:
        >>> tuple(rc.SpectralConv2D(8, 15, strides=2)(np.ones((5, 32, 32, 3))).shape)
        (5, 16, 16, 8)
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int,
        strides: int = 1,
        padding: str = "same",
        activation: Any = None,
        kernel_initializer: Any = "glorot_uniform",
        batch_last: tuple[bool, bool] = (False, False),
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"trainable": False, **kwargs})
        if padding not in ("same", "valid"):
            raise ValueError(f"padding must be 'same' or 'valid', got {padding!r}.")
        self.filters, self.kernel_size, self.strides, self.padding = filters, kernel_size, strides, padding
        self.activation = keras.activations.get(activation)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.batch_last = tuple(batch_last)

    def build(self, input_shape: tuple[int, ...]) -> None:
        height, width, self.channels = input_shape[:3] if self.batch_last[0] else input_shape[1:]
        if height != width:
            raise ValueError(f"SpectralConv2D expects square inputs, got {height} × {width}.")
        self.plan = SpectralPlan(height, self.kernel_size, self.strides, self.padding)
        shape = (self.kernel_size, self.kernel_size, self.channels, self.filters)
        with outside_traces():
            kernel = ops.convert_to_numpy(self.kernel_initializer(shape))
            self._products = _Products(self.plan, kernel, self.compute_dtype)
            self.kernel = _Kernel(kernel, trainable=False, name="kernel")
            self.kernel.products = self._products

    def call(self, inputs: Any) -> Any:
        plan, products = self.plan, self._products
        x = inputs if self.batch_last[0] else ops.transpose(inputs, (1, 2, 3, 0))
        if spare := plan.cells * plan.stride - plan.size:
            x = ops.pad(x, ((0, spare), (0, spare), (0, 0), (0, 0)))
        # LiteRT's converter aborts on a transpose with four axes that follows a reshape, so we use none.
        order = np.arange(plan.cells**2 * plan.stride).reshape(plan.cells, plan.stride, -1).swapaxes(1, 2)
        x = ops.take(ops.reshape(x, (order.size, -1)), order.ravel().astype(np.int32), axis=0)
        x = ops.matmul(products.down, ops.reshape(x, (plan.cells, -1)))
        x = ops.matmul(products.along, ops.reshape(x, (plan.rows, 2 * plan.cells, -1)))
        x = ops.matmul(products.mixing, ops.reshape(x, (*products.mixing.shape[::2], -1)))
        x = ops.matmul(products.back, ops.reshape(x, (plan.rows, 2 * plan.period, -1)))
        x = ops.matmul(products.up, ops.reshape(x, (2 * plan.rows, -1)))
        x, maps = self.activation(x), (plan.outputs, plan.outputs, self.filters)
        if self.batch_last[1]:
            return ops.reshape(x, (*maps, -1))
        return ops.reshape(ops.transpose(ops.reshape(x, (math.prod(maps), -1))), (-1, *maps))

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        batch = input_shape[3 if self.batch_last[0] else 0]
        maps = (self.plan.outputs, self.plan.outputs, self.filters)
        return (*maps, batch) if self.batch_last[1] else (batch, *maps)

    def get_config(self) -> dict[str, Any]:
        plain = ("filters", "kernel_size", "strides", "padding", "batch_last")
        return (
            super().get_config()
            | {key: getattr(self, key) for key in plain}
            | {"activation": keras.activations.serialize(self.activation)}
            | {"kernel_initializer": keras.initializers.serialize(self.kernel_initializer)}
        )
