"""Finding and opening a saved agent without running anything that the file names."""

from pathlib import Path
from typing import TYPE_CHECKING

from rcrc_keras.config import Config
from rcrc_keras.envs.interface import MAX_LOGITS, MAX_VECTOR, Interface
from rcrc_keras.errors import InputError, first_line
from rcrc_keras.models.keras_archive import KerasArchive

if TYPE_CHECKING:
    from rcrc_keras.agent import Agent

SHIPPED = Path(__file__).parent / "agents"
RUN_AGENT = "agent.keras"
MAX_UNPACKED_BYTES = 50_000_000
_READOUT = "controller/vars/0"


def load_agent(source: str | Path) -> "Agent":
    """The agent in a `.keras` file or a run folder, or a shipped one such as "carracing-evolve"."""
    path = _locate(source)
    try:
        archive = KerasArchive.read(path, MAX_UNPACKED_BYTES)
        description = archive.config()
        if description["registered_name"] != "rcrc>Agent":
            raise ValueError("it holds another kind of model")
        readout = archive.weights().get(_READOUT)
        from rcrc_keras.agent import FORMAT_VERSION, Agent  # only now, since it takes seconds

        if description["config"]["format_version"] <= FORMAT_VERSION:
            _check_size(Interface.model_validate_json(description["config"]["interface"]))
        agent = Agent.from_config(description["config"])
        if readout is None or readout.shape != agent.readout.shape:
            raise InputError("Its readout could not be loaded: it is missing, or the settings were altered.")
        agent.controller.set_weights([readout])
        agent.initial_state()
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from None
    except Exception as error:  # zipfile, zlib, json, h5py and Keras each have their own
        raise InputError(f"{path} is damaged or is not an agent: {first_line(error)}") from None
    return agent


def as_agent(source: "Agent | str | Path") -> "Agent":
    return load_agent(source) if isinstance(source, str | Path) else source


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
