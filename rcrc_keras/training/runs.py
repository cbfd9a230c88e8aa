"""The run folder: manifest, checkpoint, history and the chosen agent."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from filelock import FileLock, Timeout
from pydantic import BaseModel

from rcrc_keras.agents.stored import RUN_AGENT, read_agent
from rcrc_keras.config import Config
from rcrc_keras.envs.factories import is_same_env, renaming_hint, undigested
from rcrc_keras.errors import InputError
from rcrc_keras.files import checked_file, contents_of, replacing
from rcrc_keras.provenance import hardware, versions
from rcrc_keras.seeds import TRAINING_SEEDS, VALIDATION_SEEDS
from rcrc_keras.settings.groups import BUDGETS
from rcrc_keras.training.budget import reason_to_stop
from rcrc_keras.training.checkpoint import Checkpoint, Chosen

if TYPE_CHECKING:
    from rcrc_keras.agents.agent import Agent

FORMAT = "rcrc-keras run"
FORMAT_VERSION = 2
MANIFEST, CHECKPOINT, HISTORY, LOCK = "manifest.json", "checkpoint.npz", "history.csv", ".lock"
MAX_HISTORY_BYTES = 200_000_000  # a million generations
_COLUMNS = ["generation", "frames", "seconds", "best", "mean"]


class _Start(BaseModel, strict=True):
    readout: str
    uses_teacher: bool


class _Manifest(BaseModel, strict=True):
    """What we rely on in a manifest."""

    format: Literal["rcrc-keras run"]
    format_version: int
    settings: dict[str, Any]
    uses_teacher: bool
    computed_with: list[Any]
    chosen: Chosen | None
    chosen_earlier: Chosen | None = None
    started_from: _Start | None = None


class Run:
    """A run folder, finished or not.

    `history` is a DataFrame with a row for each generation, `agent` the best in validation, `config` the
    settings, and `manifest` the facts of docs/formats.md.

    Args:
        folder: Where `train` wrote it.

    Example:
        >>> rc.Run("first").history.generation.tolist()
        [1, 2]
    """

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
        """With a supplied extractor itself, once there is an agent to take it from."""
        config = self.settings
        if config.extractor and (self.folder / RUN_AGENT).is_file():
            return config.replace(extractor=read_agent(self).settings.extractor)
        return config

    @property
    def settings(self) -> Config:
        """`config` from the manifest alone, so with only the name of a supplied extractor."""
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
        from rcrc_keras.agents.agent import load_agent  # Keras is slow to import

        return load_agent(self.folder)

    def is_complete(self, config: Config) -> bool:
        if not all((self.folder / name).is_file() for name in (MANIFEST, HISTORY, RUN_AGENT)):
            return False
        if not self.manifest["chosen"] or self._changes(config):
            return False
        return bool(reason_to_stop(config, self.history.to_dict("records"))) and not self._overspent(config)

    def _overspent(self, config: Config) -> str | None:
        """Why a run of these settings would have stopped before this one's last generation."""
        rows = self.history.to_dict("records") if (self.folder / HISTORY).exists() else []
        return reason_to_stop(config, rows[:-1])

    def _changes(self, config: Config) -> list[str]:
        """How the settings differ from the run's, apart from the budgets."""
        before = self.settings
        keys = [
            key for key, value in config if key not in {"env", *BUDGETS} and value != getattr(before, key)
        ]
        keys += [] if is_same_env(before.env, config.env) else ["env"]
        return [f"{key} was {getattr(before, key)!r} and is now {getattr(config, key)!r}" for key in keys]

    def check_usable(self, config: Config) -> None:
        """Refuse a folder with someone else's files, or with a run of other settings."""
        if not (names := contents_of(self.folder, MANIFEST)):
            return
        before, chosen = self.settings.env, self.manifest["chosen"]
        if names == [MANIFEST] and not chosen:  # it failed at its start, perhaps because of a setting
            return
        if changes := self._changes(config):
            is_edited = undigested(before) == undigested(config.env) and not is_same_env(before, config.env)
            raise InputError(
                f"{self.folder} holds a run with other settings: {'; '.join(changes)}. Choose another folder."
                + f" The factory's code or data has changed. {renaming_hint(before)}" * is_edited
            )
        if reason := self._overspent(config):
            raise InputError(
                f"{self.folder} already has {len(self.history)} generations, and this run would have stopped "
                f"earlier, when {reason}."
            )
        if (HISTORY in names or chosen) and CHECKPOINT not in names and not self.is_complete(config):
            raise InputError(f"{self.folder} holds results but no {CHECKPOINT}, so it cannot be resumed.")

    def check_start(self, start: dict[str, Any] | None, config: Config) -> None:
        """Refuse a run that began with another agent. One that has a checkpoint no longer needs its own."""
        if not (self.folder / MANIFEST).is_file():
            return
        earlier, has_begun = (
            self.manifest.get("started_from"),
            bool({CHECKPOINT, HISTORY} & {*contents_of(self.folder, MANIFEST)}),
        )
        if start and has_begun and start["readout"] != (earlier or {}).get("readout"):
            raise InputError(
                f"{self.folder} holds a run that did not start from this agent. Choose another folder."
            )
        if earlier and not (start or has_begun) and not self._changes(config):
            raise InputError(f"{self.folder} has saved nothing yet, so it needs its start_from again.")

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

    def write_manifest(
        self,
        config: Config,
        start: dict[str, Any] | None = None,
        chosen: dict[str, float] | None = None,
        stopped: str | None = None,
    ) -> float:
        """Only a complete run has `chosen`, which describes the agent, and `stopped`, why it ended.

        Returns the validation score that the agent had when the run was last complete.
        """
        old = self.manifest if (self.folder / MANIFEST).exists() else {}
        seen, earlier = old.get("computed_with", []), old.get("chosen") or old.get("chosen_earlier")
        here = {"versions": versions(), "hardware": hardware()}
        manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "settings": config.model_dump(mode="json"),
            "uses_teacher": config.recipe == "imitate" or bool(start and start["uses_teacher"]),
            "started_from": start,
            "training_seeds": [TRAINING_SEEDS[0], TRAINING_SEEDS[-1]],
            "validation_seeds": [VALIDATION_SEEDS[0], VALIDATION_SEEDS[config.validation_episodes - 1]],
            "computed_with": seen if here in seen else [*seen, here],
            "chosen": chosen,
            "chosen_earlier": None if chosen else earlier,
            "stopped": stopped,
        }
        with replacing(self.folder / MANIFEST) as path:
            path.write_text(json.dumps(manifest, indent=2) + "\n")
        return earlier["validation"] if earlier and (self.folder / RUN_AGENT).exists() else -math.inf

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
