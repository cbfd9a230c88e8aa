"""A trained agent as a Keras model: raw observations to actions."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from rcrc_keras.agents.stored import StoredAgent, read_agent
from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import keras
from rcrc_keras.models.small_products import Linear


class AgentState(NamedTuple):
    reservoir: np.ndarray
    action: Any = None
    frames: int = 0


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

    def initial_state(self) -> AgentState:
        return AgentState(self.extractor.initial_states(1))

    def act(self, observation: Any, state: AgentState) -> tuple[Any, AgentState]:
        """Call this on every frame. With `frame_skip`, the agent itself holds its action between steps."""
        inputs = self.interface.encode([observation], self.settings.image_size)
        if not isinstance(state, AgentState):
            raise InputError(f"state must come from initial_state() or act(), got {type(state).__name__}.")
        reservoir, action, frames = state
        if frames % self.settings.frame_skip == 0:
            features, reservoir = self.extractor(inputs, reservoir)
            logits = Linear(self.readout)(features)
            action, reservoir = (
                self.interface.actions.squash(logits)[0],
                self.extractor.after(reservoir, logits),
            )
        return action.copy(), AgentState(reservoir, action, frames + 1)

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
