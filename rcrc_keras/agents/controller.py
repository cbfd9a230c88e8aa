"""The only part of an agent that learns."""

from typing import Any

from pydantic import TypeAdapter

from rcrc_keras.envs.spaces.interface import BoxActions, ChoiceActions
from rcrc_keras.models.backend import keras


@keras.saving.register_keras_serializable("rcrc")
class Controller(keras.layers.Layer):
    """action = squash(features · readout)

    The last feature is the constant 1, so the readout's last row is the bias.
    """

    def __init__(self, actions: BoxActions | ChoiceActions | dict, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.actions: BoxActions | ChoiceActions = TypeAdapter(BoxActions | ChoiceActions).validate_python(
            actions
        )

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.readout = self.add_weight(
            shape=(input_shape[-1], self.actions.logits), initializer="zeros", name="readout"
        )

    def call(self, features: Any) -> Any:
        return self.actions.squash(keras.ops.matmul(features, self.readout), keras.ops)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"actions": self.actions.model_dump()}
