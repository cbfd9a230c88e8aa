"""A trained agent as a Keras model: raw observations to actions."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from rcrc_keras.agents import acting
from rcrc_keras.agents.acting import AgentState
from rcrc_keras.agents.exporting import export
from rcrc_keras.agents.exporting.frame_model import FrameModel
from rcrc_keras.agents.stored import READOUT, StoredAgent, read_agent
from rcrc_keras.agents.summary import summary_of
from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import keras


class _Readout(keras.Variable):
    """Reading from the backend takes a sixth of a step, so it waits until the weight may have changed."""

    is_touched = False

    @property
    def value(self) -> Any:
        self.is_touched = True  # for good, since an optimizer may keep what this returns
        return super().value

    def assign(self, value: Any) -> Any:
        self.is_touched = True
        return super().assign(value)


class Controller(keras.layers.Layer):
    """logits = features · readout. It is the only part of an agent that learns."""

    def __init__(self, readout: np.ndarray) -> None:
        super().__init__(name="controller")
        self.readout = _Readout(readout, name="readout")

    def call(self, features: Any) -> Any:
        return keras.ops.matmul(features, self.readout)


@keras.saving.register_keras_serializable("rcrc")
class Agent(keras.Model):
    """A linear readout on a fixed extractor, as a `keras.Model`. It comes from `load_agent` or `run.agent`.

    `settings` is its `Config`, and `readout` its trained matrix.

    Example:
        >>> observation, _ = gym.make("CartPole-v1").reset(seed=0)
        >>> action, state = agent.act(observation, agent.initial_state())
        >>> observations, _ = gym.make_vec("CartPole-v1", 8).reset(seed=0)
        >>> actions, states = agent.act(observations, agent.initial_state(8))
        >>> actions.shape
        (8,)
    """

    _loading = ""

    def __init__(self, stored: StoredAgent) -> None:
        super().__init__(name="agent")
        self._stored, self.settings, self.interface = stored, stored.settings, stored.extractor.interface
        arrays = stored.extractor.arrays
        for name, array in arrays.items():
            self.add_weight(shape=array.shape, initializer="zeros", trainable=False, name=name).assign(array)
        self.controller = Controller(stored.readout)
        self.built, self.controller.readout.is_touched = True, False

    @property
    def extractor(self) -> Any:
        return self._stored.extractor

    @property
    def readout(self) -> np.ndarray:
        """(features, logits); the last row is the bias."""
        return self.stored.readout.copy()

    @property
    def stored(self) -> StoredAgent:
        weight = self.controller.readout
        return replace(self._stored, readout=weight.numpy()) if weight.is_touched else self._stored

    def with_readout(self, readout: np.ndarray) -> Self:
        """A copy with another readout.

        Args:
            readout: (features, logits), with the bias as its last row.
        """
        if (readout := np.array(readout, np.float32)).shape != self.readout.shape:
            raise InputError(f"Expected a readout of shape {self.readout.shape}, got {readout.shape}.")
        return type(self)(replace(self._stored, readout=readout))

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
        """Write a .keras file. It holds no random weights, since those are drawn again from the seed.

        Args:
            filepath: A name that ends in .keras.
            overwrite: Replace a file of that name.
        """
        path = Path(filepath)
        if path.suffix != ".keras":
            raise InputError(f"An agent's file name must end in .keras, got {path.name!r}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not overwrite:
            raise InputError(f"{path} already exists.")
        self.stored.write(path)

    def save_own_variables(self, store: Any) -> None:
        for path, array in self._stored.weights().items():
            if path != READOUT:
                store[path.removeprefix("vars/")] = array

    def load_own_variables(self, store: Any) -> None:
        weights = {f"vars/{key}": np.array(store[key]) for key in store.keys()}  # noqa: SIM118 (not a dict)
        description = json.loads(self._loading) if self._loading else self.get_config()
        self._stored = StoredAgent.from_description(description, weights | {READOUT: self.readout})
        self.settings = self._stored.settings
        for variable in self.non_trainable_weights:
            variable.assign(self.extractor.arrays[variable.name])

    def get_config(self) -> dict[str, Any]:
        return self._stored.description()

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        agent = cls(StoredAgent.from_description(config))
        agent._loading = json.dumps(config)  # until its weights come, a supplied extractor has another name
        return agent


def load_agent(source: str | Path) -> Agent:
    """Open an agent. This runs no code from its file.

    Args:
        source: A .keras file, a run folder, or a shipped name such as "carracing-evolve".

    Example:
        >>> rc.load_agent("carracing-evolve").settings.env
        'CarRacing-v3'
    """
    return Agent(read_agent(source))
