"""The echo state network, as a cell for `keras.layers.RNN`."""

from typing import Any

from rcrc_keras.models.backend import keras


@keras.saving.register_keras_serializable("rcrc")
class ESNCell(keras.layers.Layer):
    """x' = (1 − α)·x + α·tanh(u·W_in + x·W)

    u is (batch, inputs), x is (batch, units), and the leak rate α is in (0, 1]. Both matrices stay fixed.
    """

    def __init__(
        self, units: int, leak_rate: float, kernel_initializer: Any, recurrent_initializer: Any, **kwargs: Any
    ) -> None:
        super().__init__(**{"trainable": False, **kwargs})
        if not 0 < leak_rate <= 1:
            raise ValueError(f"leak_rate must be in (0, 1], got {leak_rate}.")
        self.units = self.state_size = self.output_size = units
        self.leak_rate = leak_rate
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.recurrent_initializer = keras.initializers.get(recurrent_initializer)

    def build(self, inputs_shape: tuple[Any, ...]) -> None:
        self.kernel = self.add_weight(
            shape=(inputs_shape[-1], self.units), initializer=self.kernel_initializer, name="kernel"
        )
        self.recurrent_kernel = self.add_weight(
            shape=(self.units, self.units), initializer=self.recurrent_initializer, name="recurrent_kernel"
        )

    def call(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        (state,) = keras.tree.flatten(states)
        drive = keras.ops.matmul(inputs, self.kernel) + keras.ops.matmul(state, self.recurrent_kernel)
        state = (1 - self.leak_rate) * state + self.leak_rate * keras.ops.tanh(drive)
        return state, [state]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "leak_rate": self.leak_rate,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "recurrent_initializer": keras.initializers.serialize(self.recurrent_initializer),
        }
