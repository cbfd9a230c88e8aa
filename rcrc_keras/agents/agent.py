"""A trained agent: raw observations to actions."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from rcrc_keras.agents.controller import Controller
from rcrc_keras.agents.rollout import check_fingerprint, extractor_for
from rcrc_keras.agents.stored import FORMAT_VERSION, parse_description
from rcrc_keras.config import Config
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError
from rcrc_keras.files import replacing
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.random_network.extractor import Extractor


class AgentState(NamedTuple):
    reservoir: np.ndarray
    action: Any = None
    frames: int = 0


@keras.saving.register_keras_serializable("rcrc")
class Agent(keras.Model):
    """A linear controller on a fixed random extractor.

    The readout is the only weight that is saved. The extractor is rebuilt from the seed in `settings`,
    and `fingerprint` proves that it is the one which the readout was trained on.
    """

    def __init__(
        self, settings: Config, interface: Interface, fingerprint: list[float], **kwargs: Any
    ) -> None:
        super().__init__(**{"name": "agent", **kwargs})
        self.settings = settings.replace(precision="float32")
        self.interface = interface
        self.fingerprint = tuple(fingerprint)
        self.controller = Controller(interface.actions, name="controller")
        self.controller.build((None, interface.readout_shape(settings)[0]))
        self.built = True

    @property
    def readout(self) -> np.ndarray:
        """(features, logits); the last row is the bias."""
        return self.controller.readout.numpy()

    def with_readout(self, readout: np.ndarray) -> Self:
        agent = type(self)(self.settings, self.interface, list(self.fingerprint))
        agent.controller.set_weights([readout])
        return agent

    @cached_property
    def extractor(self) -> Extractor:
        check_fingerprint(self.settings, self.interface, self.fingerprint)
        return extractor_for(self.settings, self.interface)

    def initial_state(self) -> AgentState:
        return AgentState(self.extractor.initial_states(1))

    def act(self, observation: Any, state: AgentState) -> tuple[Any, AgentState]:
        """Call this on every frame. With `frame_skip`, the agent itself holds its action between looks."""
        try:
            raw = self.interface.read(observation, self.settings)
        except InputError:
            raise
        except LookupError, TypeError, ValueError:
            raise InputError(
                f"Expected an observation of {self.settings.env}, got a {type(observation).__name__}. "
                "It is the first of the values that `reset` and `step` return."
            ) from None
        if not isinstance(state, AgentState):
            raise InputError(f"state must come from initial_state() or act(), got {type(state).__name__}.")
        prepared = self.interface.prepare(raw[None], self.settings)
        reservoir, action, frames = state
        if frames % self.settings.frame_skip == 0:
            features, reservoir = self.extractor(prepared, reservoir)
            action = self.interface.actions.squash(features @ self.readout)[0]
        return action.copy(), AgentState(reservoir, action, frames + 1)

    def call(self, observations: Any, states: Any) -> tuple[Any, Any]:
        """A batch of prepared observations and reservoir states, to actions and the next states."""
        features, states = self.extractor.step(observations, states)
        return self.controller(features), states

    def save(self, filepath: str | Path, *args: Any, **kwargs: Any) -> None:
        path = Path(filepath)
        if path.suffix != ".keras":
            raise InputError(f"An agent's file name must end in .keras, got {path.name!r}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not kwargs.get("overwrite", True):
            raise InputError(f"{path} already exists.")
        with replacing(path) as partial:
            super().save(partial)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "settings": self.settings.model_dump_json(),
            "interface": self.interface.model_dump_json(),
            "fingerprint": list(self.fingerprint),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(*parse_description(config))
