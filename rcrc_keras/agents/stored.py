"""Finding and opening a saved agent without running anything that the file names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rcrc_keras.agents.rollout import check_fingerprint
from rcrc_keras.config import Config
from rcrc_keras.envs.spaces.interface import MAX_LOGITS, MAX_VECTOR, Interface
from rcrc_keras.errors import InputError, first_line
from rcrc_keras.models.keras_archive import KerasArchive

if TYPE_CHECKING:
    from rcrc_keras.agents.agent import Agent

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"
RUN_AGENT = "agent.keras"
MAX_UNPACKED_BYTES = 50_000_000
_READOUT = "controller/vars/0"


class StoredAgent(NamedTuple):
    """What an agent's file holds. A process that only passes it on need not spend seconds importing Keras."""

    settings: Config
    interface: Interface
    fingerprint: list[float]
    readout: np.ndarray

    def as_model(self) -> Agent:
        from rcrc_keras.agents.agent import Agent

        agent = Agent(self.settings, self.interface, self.fingerprint)
        agent.controller.set_weights([self.readout])
        return agent

    def as_file(self) -> bytes:
        with TemporaryDirectory() as folder:
            self.as_model().save(path := Path(folder, RUN_AGENT))
            return path.read_bytes()


def load_agent(source: str | Path) -> Agent:
    """The agent in a `.keras` file or a run folder, or a shipped one such as "carracing-evolve"."""
    stored = read_agent(source)
    check_agent(_locate(source), stored)
    return stored.as_model()


def read_agent(source: str | Path) -> StoredAgent:
    """All but `check_agent`, which needs Keras."""
    with _blaming(path := _locate(source)):
        archive = KerasArchive.read(path, MAX_UNPACKED_BYTES)
        description = archive.config()
        if description["registered_name"] != "rcrc>Agent":
            raise ValueError("it holds another kind of model")
        readout = archive.weights().get(_READOUT)
        settings, interface, fingerprint = parse_description(description["config"])
        if readout is None or readout.shape != interface.readout_shape(settings):
            raise InputError("Its readout could not be loaded: it is missing, or the settings were altered.")
        return StoredAgent(settings, interface, fingerprint, readout.astype(np.float32))


def check_agent(source: str | Path, agent: StoredAgent) -> None:
    """Build its fixed weights, and name `source` if they are too many or are not those it learned on."""
    with _blaming(source):
        check_fingerprint(agent.settings, agent.interface, agent.fingerprint)


def parse_description(config: dict[str, Any]) -> tuple[Config, Interface, list[float]]:
    """The inverse of `Agent.get_config`."""
    if config["format_version"] > FORMAT_VERSION:
        raise InputError("This agent was saved by a later rcrc-keras. Upgrade to open it.")
    interface = Interface.model_validate_json(config["interface"])
    _check_size(interface)
    settings = Config.from_stored(json.loads(config["settings"])).replace(precision="float32")
    return settings, interface, list(map(float, config["fingerprint"]))


@contextmanager
def _blaming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from None
    except Exception as error:  # zipfile, zlib, json, h5py and Keras each have their own
        raise InputError(f"{path} is damaged or is not an agent: {first_line(error)}") from None


def _check_size(interface: Interface) -> None:
    inputs = interface.input_shape(Config())[-1]  # a vector's length or a picture's channels
    choices = sum(sum(part.counts) for part in interface.parts)
    if max(inputs, choices) > MAX_VECTOR or interface.actions.logits > MAX_LOGITS:
        raise ValueError("its observations or actions are too large")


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
