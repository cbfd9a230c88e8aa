"""Finding and opening a saved agent without running anything that the file names."""

import json
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

import numpy as np

from rcrc_keras.errors import InputError

if TYPE_CHECKING:
    from rcrc_keras.agent import Agent

SHIPPED = Path(__file__).parent / "agents"
RUN_AGENT = "agent.keras"
MAX_UNPACKED_BYTES = 50_000_000


def load_agent(source: str | Path) -> "Agent":
    """The agent in a `.keras` file or a run folder, or a shipped one such as "carracing-evolve"."""
    path = _locate(source)
    try:
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES or archive.testzip():
                raise ValueError("it is too large or fails its checksum")
            description = json.loads(archive.read("config.json"))
        if description["registered_name"] != "rcrc>Agent":
            raise ValueError("it holds another kind of model")
        from rcrc_keras.agent import Agent  # only now, since it takes seconds

        # Keras's own loader would build whichever classes the file names.
        agent = Agent.from_config(description["config"])
        agent.load_weights(path)
        if not np.isfinite(agent.readout).all():
            raise ValueError("its readout holds NaN or infinity")
        agent.initial_state()
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from None
    except Exception as error:  # zipfile, zlib, json, h5py and Keras each have their own
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{path} is damaged or is not an agent: {cause}") from None
    return agent


def as_agent(source: "Agent | str | Path") -> "Agent":
    return load_agent(source) if isinstance(source, str | Path) else source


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
