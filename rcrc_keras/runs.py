"""The run folder: manifest, checkpoint, history and the chosen agent."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from rcrc_keras.agent_file import RUN_AGENT, load_agent
from rcrc_keras.config import Config
from rcrc_keras.errors import InputError
from rcrc_keras.files import PARTIAL_PREFIX, replacing
from rcrc_keras.provenance import hardware, versions
from rcrc_keras.seeds import TRAINING_SEEDS, VALIDATION_SEEDS

if TYPE_CHECKING:
    from rcrc_keras.agent import Agent

FORMAT = "rcrc-keras run"
FORMAT_VERSION = 1
MANIFEST, CHECKPOINT, HISTORY, LOCK = "manifest.json", "checkpoint.npz", "history.csv", ".lock"


@dataclass
class Checkpoint:
    """All that a run needs to go on. It is plain arrays and JSON, so reading one runs no code."""

    fingerprint: list[float]
    history: list[dict[str, float]] = field(default_factory=list)
    seconds: float = 0.0
    chosen: dict[str, float] | None = None  # the generation and validation score of the best readout
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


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
            manifest = json.loads(path.read_bytes())
            is_ours = manifest["format"] == FORMAT and isinstance(manifest["settings"], dict)
            is_newer = manifest["format_version"] > FORMAT_VERSION
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            is_ours = False
        if not is_ours:
            raise InputError(
                f"{self.folder} is not a run folder: {MANIFEST} is missing, damaged or not ours."
            )
        if is_newer:
            raise InputError(f"{self.folder} was written by a later rcrc-keras. Upgrade to open it.")
        return manifest

    @property
    def config(self) -> Config:
        return Config.from_stored(self.manifest["settings"])

    @property
    def history(self) -> pd.DataFrame:
        path = self.folder / HISTORY
        try:
            return pd.read_csv(path)
        except ValueError:
            raise InputError(
                f"{path} is damaged. Delete it, and resuming rewrites it from {CHECKPOINT}."
            ) from None

    @cached_property
    def agent(self) -> "Agent":
        """The readout that did best on the validation tracks."""
        return load_agent(self.folder)

    def is_complete(self, config: Config) -> bool:
        if not all((self.folder / name).is_file() for name in (MANIFEST, HISTORY, RUN_AGENT)):
            return False
        return bool(self.manifest.get("chosen")) and self.config == config

    def check_usable(self, config: Config) -> None:
        """Refuse a folder with someone else's files, or with a run of other settings."""
        if not self.folder.exists():
            return
        if not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, not a folder.")
        names = sorted(
            p.name for p in self.folder.iterdir() if p.name not in (LOCK, PARTIAL_PREFIX + MANIFEST)
        )
        if not names:
            return
        if MANIFEST not in names:
            raise InputError(
                f"{self.folder} holds other files ({', '.join(names[:3])}). Choose an empty folder."
            )
        before = self.config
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
        if (done or self.manifest.get("chosen")) and CHECKPOINT not in names:
            raise InputError(f"{self.folder} holds results but no {CHECKPOINT}, so it cannot be resumed.")

    @contextmanager
    def claimed(self, config: Config) -> Iterator[None]:
        """Hold the folder for one training process. The lock dies with that process."""
        self.check_usable(config)
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / LOCK).acquire(blocking=False)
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
        facts = json.dumps({key: value for key, value in vars(checkpoint).items() if key != "arrays"})
        with replacing(self.folder / CHECKPOINT) as path:
            np.savez(path, allow_pickle=False, facts=np.bytes_(facts), **checkpoint.arrays)
        self.write_history(checkpoint)

    def write_history(self, checkpoint: Checkpoint) -> None:
        if checkpoint.history:
            with replacing(self.folder / HISTORY) as path:
                pd.DataFrame(checkpoint.history).to_csv(path, index=False)

    def read_checkpoint(self) -> Checkpoint | None:
        path = self.folder / CHECKPOINT
        if not path.exists():
            return None
        with path.open("rb") as file:
            try:
                arrays = dict(np.load(file, allow_pickle=False))
                return Checkpoint(**json.loads(arrays.pop("facts").item()), arrays=arrays)
            except MemoryError:
                raise
            except Exception:  # zipfile and NumPy have a different one for each damaged field
                raise InputError(
                    f"{path} is damaged, so the run cannot be resumed. Nothing was changed."
                ) from None
