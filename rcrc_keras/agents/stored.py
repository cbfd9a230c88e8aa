"""An agent as plain data, and its file. Reading one runs nothing that it names, and needs no Keras."""

import json
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args

import gymnasium as gym
import numpy as np

from rcrc_keras.agents.migration import interface_from_format_1
from rcrc_keras.agents.rollout import Player
from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.envs.factories import Factory
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError, first_line
from rcrc_keras.files import replacing
from rcrc_keras.models.extractors.extractor import Arrays, Extractor, extractor_for
from rcrc_keras.models.extractors.supplied.snapshot import Snapshot
from rcrc_keras.models.keras_archive import KerasArchive
from rcrc_keras.models.small_products import Linear

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "shipped"
RUN_AGENT = "agent.keras"
MAX_UNPACKED_BYTES = 600_000_000  # with the largest supplied extractor
# An episode of an environment that declares no limit is stopped after this many times `max_steps`.
GUARD_FACTOR, SHORTEST_GUARD = 20, 20_000
READOUT, _SUPPLIED, _NAME = "controller/vars/0", "vars/supplied_", "rcrc>Agent"
Origin = Literal["reward", "teacher", "recordings"]


@dataclass(frozen=True, eq=False)
class StoredAgent:
    settings: Config
    extractor: Extractor
    readout: np.ndarray
    origin: Origin  # what the readout learned from

    @classmethod
    def of(
        cls,
        config: Config,
        interface: Interface,
        readout: np.ndarray,
        arrays: Arrays,
        origin: Origin | None = None,
    ) -> StoredAgent:
        config = config.settled().replace(precision="float32")
        origin = origin or ("teacher" if config.recipe == "imitate" else "reward")
        return cls(config, extractor_for(config, interface, arrays), readout.astype(np.float32), origin)

    @classmethod
    def from_description(cls, description: dict[str, Any], weights: Arrays | None = None) -> StoredAgent:
        """Without `weights`, they are zeros for Keras to fill."""
        if description["format_version"] > FORMAT_VERSION:
            raise InputError("This agent was saved by a later rcrc-keras. Upgrade to open it.")
        config, stored = (
            Config.from_stored(json.loads(description["settings"])),
            json.loads(description["interface"]),
        )
        is_old = description["format_version"] == 1
        interface = interface_from_format_1(stored, config) if is_old else Interface.model_validate(stored)
        if config.extractor:
            config, weights = _with_supplied(config, description["extractor"], weights)
        blank, names = extractor_for(config, interface), description.get("arrays", [])
        shapes: dict[str, tuple] = {READOUT: (blank.size, interface.actions.logits)}
        shapes |= {f"vars/{index}": blank.array_shapes[name] for index, name in enumerate(names)}
        weights = {key: np.zeros(shape) for key, shape in shapes.items()} if weights is None else weights
        if {key: array.shape for key, array in weights.items()} != shapes:
            raise InputError("Its readout could not be loaded: it is missing, or the settings were altered.")
        if (origin := description.get("origin")) not in (None, *get_args(Origin)):
            raise ValueError("its origin is unknown")
        arrays = {name: weights[f"vars/{index}"].astype(np.float32) for index, name in enumerate(names)}
        agent = cls.of(config, interface, weights[READOUT], arrays, origin)
        agent.extractor.check(list(map(float, description["fingerprint"])))
        return agent

    @cached_property
    def linear(self) -> Linear:
        return Linear(self.readout)

    def description(self) -> dict[str, Any]:
        own = self.settings.extractor
        supplied = own and {
            "architecture": own.architecture,
            "shapes": [array.shape for array in own.weights],
        }
        return ({"extractor": supplied} if own else {}) | {
            "format_version": FORMAT_VERSION,
            "settings": self.settings.model_dump_json(),
            "interface": self.extractor.interface.model_dump_json(),
            "fingerprint": self.extractor.fingerprint,
            "arrays": list(self.extractor.arrays),
            "origin": self.origin,
        }

    def weights(self) -> Arrays:
        """By their paths in the file."""
        supplied = self.settings.extractor.weights if self.settings.extractor else ()
        return (
            {f"vars/{index}": array for index, array in enumerate(self.extractor.arrays.values())}
            | {f"{_SUPPLIED}{index}": array for index, array in enumerate(supplied)}
            | {READOUT: self.readout}
        )

    def write(self, path: Path) -> None:
        """As Keras itself would save an `Agent`."""
        model = {
            "module": "rcrc_keras",
            "class_name": "Agent",
            "registered_name": _NAME,
            "config": self.description(),
        }
        with replacing(path) as partial:
            KerasArchive.of(model, self.weights(), version("keras")).write(partial)

    def on_gymnasium(
        self, env: str | Factory | None, env_kwargs: dict[str, Any] | None, max_steps: int | None
    ) -> Player:
        """On its unmodified environment, or on the one that is given in its place."""
        given = {key: value for key, value in (("env", env), ("env_kwargs", env_kwargs)) if value is not None}
        environment = at_full_length(self.settings.replace(**given), self.extractor.interface, max_steps)
        return Player(environment, self.extractor, self.extractor.fingerprint)

    def observation_space(
        self, env: str | Factory | None = None, env_kwargs: dict[str, Any] | None = None
    ) -> gym.Space:
        with closing(self.on_gymnasium(env, env_kwargs, None).environment.make()) as made:
            return made.observation_space


def _with_supplied(
    config: Config, facts: dict[str, Any], weights: Arrays | None
) -> tuple[Config, Arrays | None]:
    """The settings with their whole extractor, and the weights that are left."""
    keys = [f"{_SUPPLIED}{index}" for index in range(len(facts["shapes"]))]
    arrays = [weights[key] for key in keys] if weights else list(map(np.zeros, facts["shapes"]))
    snapshot = Snapshot.of(facts["architecture"], arrays)
    if weights and snapshot != config.extractor:
        raise InputError("Its extractor is not the one that the readout was trained with.")
    return config.replace(extractor=snapshot), weights and {k: weights[k] for k in weights.keys() - keys}


def at_full_length(
    config: Config, stored: Interface | None = None, max_steps: int | None = None
) -> Environment:
    if max_steps is not None and max_steps < 1:
        raise InputError(f"max_steps must be at least 1, got {max_steps}.")
    environment = Environment.of(config, stored)
    guard = environment.time_limit or max(GUARD_FACTOR * config.max_steps, SHORTEST_GUARD)
    return environment.unmodified(max_steps or guard)


def read_agent(source: Any) -> StoredAgent:
    """An `Agent`'s data, or that in a `.keras` file, a run folder or a shipped name."""
    if hasattr(source, "stored"):
        return source.stored
    path = _locate(getattr(source, "folder", source))
    try:
        archive = KerasArchive.read(path, MAX_UNPACKED_BYTES)
        if (model := archive.config())["registered_name"] != _NAME:
            raise ValueError("it holds another kind of model")
        return StoredAgent.from_description(model["config"], archive.weights())
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from None
    except Exception as error:  # zipfile, zlib, json and h5py each have their own
        raise InputError(f"{path} is damaged or is not an agent: {first_line(error)}") from None


def _locate(source: str | Path) -> Path:
    path = Path(source)
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.keras"))}
    if path.is_dir() and (path / RUN_AGENT).is_file():
        return path / RUN_AGENT
    if str(source).lower() in shipped:
        return shipped[str(source).lower()]
    if path.is_dir():
        raise InputError(f"{path} holds no {RUN_AGENT}. A run writes one at its first validation.")
    if not path.is_file():
        raise InputError(f"{source} is not a file, a run folder or a shipped agent ({', '.join(shipped)}).")
    if path.suffix != ".keras":
        raise InputError(f"An agent's file name ends in .keras, got {path.name!r}.")
    return path
