"""The run folder: manifest, checkpoint, history and the chosen agent."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from filelock import FileLock, Timeout
from pydantic import BaseModel

from rcrc_keras.agents.stored import RUN_AGENT, load_agent
from rcrc_keras.config import Config
from rcrc_keras.errors import InputError
from rcrc_keras.files import PARTIAL_PREFIX, checked_file, replacing
from rcrc_keras.provenance import hardware, versions
from rcrc_keras.seeds import TRAINING_SEEDS, VALIDATION_SEEDS
from rcrc_keras.training.checkpoint import Checkpoint, Chosen

if TYPE_CHECKING:
    from rcrc_keras.agents.agent import Agent

FORMAT = "rcrc-keras run"
FORMAT_VERSION = 1
MANIFEST, CHECKPOINT, HISTORY, LOCK = "manifest.json", "checkpoint.npz", "history.csv", ".lock"
MAX_HISTORY_BYTES = 200_000_000  # a million generations
_COLUMNS = ["generation", "frames", "seconds", "best", "mean"]
# A folder with nothing else counts as empty. File managers leave the last two.
_LITTER = (LOCK, PARTIAL_PREFIX + MANIFEST, ".DS_Store", "desktop.ini")


class _Manifest(BaseModel, strict=True):
    """What we rely on in a manifest."""

    format: Literal["rcrc-keras run"]
    format_version: int
    settings: dict[str, Any]
    uses_teacher: bool
    computed_with: list[Any]
    chosen: Chosen | None


class Run:
    """A run folder, finished or not."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def manifest(self) -> dict[str, Any]:
        path = self.folder / MANIFEST
        try:
            manifest = json.loads(checked_file(path).read_bytes())
            if manifest["format"] == FORMAT and manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self.folder} was written by a later rcrc-keras. Upgrade to open it.")
            _Manifest.model_validate(manifest)
        except InputError:
            raise
        except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, RecursionError:
            raise InputError(
                f"{self.folder} is not a run folder: {MANIFEST} is missing, damaged or not ours."
            ) from None
        return manifest

    @property
    def config(self) -> Config:
        return Config.from_stored(self.manifest["settings"])

    @property
    def history(self) -> pd.DataFrame:
        path = checked_file(self.folder / HISTORY, MAX_HISTORY_BYTES)
        try:
            history = pd.read_csv(path)
            history[_COLUMNS].astype(float)
        except ValueError, KeyError:
            raise InputError(
                f"{path} is damaged. Delete it, and resuming rewrites it from {CHECKPOINT}."
            ) from None
        return history

    @cached_property
    def agent(self) -> Agent:
        """The readout that did best on the validation tracks."""
        return load_agent(self.folder)

    def is_complete(self, config: Config) -> bool:
        if not all((self.folder / name).is_file() for name in (MANIFEST, HISTORY, RUN_AGENT)):
            return False
        is_finished = bool(self.manifest["chosen"]) and self.config == config
        return is_finished and len(self.history) == config.generations

    def check_usable(self, config: Config) -> None:
        """Refuse a folder with someone else's files, or with a run of other settings."""
        if not self.folder.exists():
            return
        if not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, not a folder.")
        names = sorted(p.name for p in self.folder.iterdir() if p.name not in _LITTER)
        if not names:
            return
        if MANIFEST not in names:
            raise InputError(
                f"{self.folder} holds other files ({', '.join(names[:3])}). Choose an empty folder."
            )
        before, chosen = self.config, self.manifest["chosen"]
        if names == [MANIFEST] and not chosen:  # it failed at its start, perhaps because of a setting
            return
        changes = [
            f"{key} was {getattr(before, key)!r} and is now {value!r}"
            for key, value in config
            if key != "generations" and value != getattr(before, key)
        ]
        if changes:
            raise InputError(
                f"{self.folder} holds a run with other settings: {'; '.join(changes)}. Choose another folder."
            )
        done = len(self.history) if HISTORY in names else 0
        if config.generations < done:
            raise InputError(
                f"{self.folder} already has {done} generations; generations is {config.generations}."
            )
        if (done or chosen) and CHECKPOINT not in names:
            raise InputError(f"{self.folder} holds results but no {CHECKPOINT}, so it cannot be resumed.")

    @contextmanager
    def claimed(self, config: Config) -> Iterator[None]:
        """Hold the folder for one training process. The lock dies with that process."""
        self.check_usable(config)
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / LOCK
        if path.is_symlink() or (path.exists() and not path.is_file()):  # locking may empty what it opens
            raise InputError(f"{path} is not an ordinary file. Delete it.")
        try:
            lock = FileLock(path).acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another process is training in {self.folder}.") from None
        with lock:
            self.check_usable(config)
            yield

    def write_manifest(self, config: Config, chosen: dict[str, float] | None = None) -> None:
        """`chosen` describes the agent, and is there only when the run is complete."""
        seen = self.manifest["computed_with"] if (self.folder / MANIFEST).exists() else []
        here = {"versions": versions(), "hardware": hardware()}
        manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "settings": config.model_dump(mode="json"),
            "uses_teacher": config.recipe == "imitate",
            "training_seeds": [TRAINING_SEEDS[0], TRAINING_SEEDS[-1]],
            "validation_seeds": [VALIDATION_SEEDS[0], VALIDATION_SEEDS[config.validation_episodes - 1]],
            "computed_with": seen if here in seen else [*seen, here],
            "chosen": chosen,
        }
        with replacing(self.folder / MANIFEST) as path:
            path.write_text(json.dumps(manifest, indent=2) + "\n")

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        with replacing(self.folder / CHECKPOINT) as path:
            checkpoint.write(path)
        self.write_history(checkpoint)

    def write_history(self, checkpoint: Checkpoint) -> None:
        if checkpoint.history:
            with replacing(self.folder / HISTORY) as path:
                pd.DataFrame(checkpoint.history).to_csv(path, index=False)

    def read_checkpoint(self) -> Checkpoint | None:
        path = self.folder / CHECKPOINT
        return Checkpoint.read(path) if path.exists() else None
