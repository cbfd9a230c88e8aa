"""A trained agent as a Keras model: raw observations to actions."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from rcrc_keras.agents import acting
from rcrc_keras.agents.acting import AgentState
from rcrc_keras.agents.exporting import export
from rcrc_keras.agents.exporting.frame_model import FrameModel
from rcrc_keras.agents.stored import StoredAgent, read_agent
from rcrc_keras.agents.summary import summary_of
from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import keras


class Controller(keras.layers.Layer):
    """logits = features · readout. It is the only part of an agent that learns."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(name="controller")
        self.readout = self.add_weight(shape=shape, initializer="zeros", name="readout")

    def call(self, features: Any) -> Any:
        return keras.ops.matmul(features, self.readout)


@keras.saving.register_keras_serializable("rcrc")
class Agent(keras.Model):
    """A linear controller on a fixed extractor.

    Only the readout and any fitted arrays are saved. The random weights are drawn again from the seed.
    """

    def __init__(self, stored: StoredAgent) -> None:
        super().__init__(name="agent")
        self._stored, self.settings, self.interface = stored, stored.settings, stored.extractor.interface
        arrays = stored.extractor.arrays
        for name, array in arrays.items():
            self.add_weight(shape=array.shape, initializer="zeros", trainable=False, name=name).assign(array)
        self.controller = Controller(stored.readout.shape)
        self.controller.readout.assign(stored.readout)
        self.built = True

    @property
    def extractor(self) -> Any:
        return self._stored.extractor

    @property
    def readout(self) -> np.ndarray:
        """(features, logits); the last row is the bias."""
        return self.controller.readout.numpy()

    @property
    def stored(self) -> StoredAgent:
        return replace(self._stored, readout=self.readout)

    def with_readout(self, readout: np.ndarray) -> Self:
        return type(self)(replace(self._stored, readout=np.asarray(readout, np.float32)))

    def initial_state(self, count: int | None = None) -> AgentState:
        """The state in which an episode begins.

        Args:
            count: The number of episodes, to act on batches. `state.restarted(is_new)` begins some again.
        """
        return acting.initial_state(self._stored, count)

    def act(self, observation: Any, state: AgentState) -> tuple[Any, AgentState]:
        """The action and the next state. Call it on every frame: it holds its own action for `frame_skip`.

        Args:
            observation: As the environment gave it. With a batch's state, as a vector environment did.
            state: From `initial_state`, or from the last call.
        """
        return acting.act(self.stored, observation, state)

    def summary(self, print_fn: Callable[[str], Any] | None = None, **_: Any) -> None:
        """Print the fixed layers and the readout, with their sizes.

        Args:
            print_fn: Takes the text in place of `print`.
        """
        (print_fn or print)(summary_of(self.stored))

    def export(self, filepath: str | Path, format: str = "tf_saved_model", **options: Any) -> None:
        """Keras's own export, with the inputs and outputs of `rc.export`.

        Args:
            filepath: The file or folder to write.
            format: "tf_saved_model", "onnx" or "litert".
            **options: Those of `keras.Model.export`. ONNX takes none.
        """
        if format == "onnx":
            if ignored := options.keys() - {"verbose"}:
                raise InputError(f"An export to ONNX takes no {' or '.join(sorted(ignored))}.")
            export(self, filepath)
        else:
            model = FrameModel(self.stored, self.stored.observation_space())
            model.export(str(filepath), format, **{"input_signature": model.specs} | options)

    def call(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        """A batch of encoded observations and states, to actions and the next states."""
        features, states = self.extractor.in_keras(keras.tree.flatten(inputs), states)
        logits = self.controller(features)
        return self.interface.actions.squash(logits, keras.ops), self.extractor.after(
            states, logits, keras.ops
        )

    def save(self, filepath: str | Path, overwrite: bool = True, **_: Any) -> None:
        path = Path(filepath)
        if path.suffix != ".keras":
            raise InputError(f"An agent's file name must end in .keras, got {path.name!r}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not overwrite:
            raise InputError(f"{path} already exists.")
        self.stored.write(path)

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        arrays = {variable.name: variable.numpy() for variable in self.non_trainable_weights}
        self._stored = replace(self._stored, extractor=replace(self.extractor, arrays=arrays))

    def get_config(self) -> dict[str, Any]:
        return self._stored.description()

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(StoredAgent.from_description(config))


def load_agent(source: str | Path) -> Agent:
    """The agent in a `.keras` file or a run folder, or a shipped one such as "carracing-evolve"."""
    return Agent(read_agent(source))
