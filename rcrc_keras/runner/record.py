"""experiment.json: whose folder this is, which parameters filled it, and whether the notebook ended."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from rcrc_keras.errors import InputError
from rcrc_keras.files import checked_file, replacing

RECORD = "experiment.json"
# These say where the work is done and do not change its result.
_UNRECORDED = {"out", "workers", "scheduler"}
_MAY_GROW = {"generations", "test_episodes"}
# These choose among runs that keep their own folders, so a change costs only tables and figures.
_MAY_CHANGE = {"models", "with_teacher"}
_SOME_FOLDER = ".../"


class Record(BaseModel):
    format: Literal["rcrc-keras experiment 1"]
    status: Literal["incomplete", "skipped", "complete"]
    parameters: dict[str, Any]
    reason: str = ""
    seconds: float = 0
    files: list[str] = []
    versions: dict[str, str] = {}
    hardware: dict[str, str | int] = {}


def new_record(parameters: Mapping[str, Any]) -> Record:
    kept = {name: _portable(value) for name, value in parameters.items() if name not in _UNRECORDED}
    return Record(format="rcrc-keras experiment 1", status="incomplete", parameters=kept)


def _portable(value: Any) -> Any:
    """The value as JSON, with paths cut to their last part, since records get published."""
    value = to_jsonable_python(value)
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    if isinstance(value, str) and _is_path(value):
        return _SOME_FOLDER + Path(value).name
    return value


def _is_path(text: str) -> bool:
    """A slash is not enough: "ALE/Pong-v5" names an environment."""
    is_anchored = Path(text).is_absolute() or text.startswith(("./", "../", "~/"))
    return is_anchored or (os.sep in text and os.access(text, os.F_OK))


def read_record(folder: Path) -> Record | None:
    """None if the folder has no record. One that has lost a result file counts as incomplete."""
    if not (folder / RECORD).is_file():
        return None
    try:
        record = Record.model_validate_json(checked_file(folder / RECORD).read_bytes())
    except ValidationError:
        raise InputError(f"{folder / RECORD} is damaged, or is from another program or version.") from None
    if not all((folder / name).exists() for name in record.files):
        record.status = "incomplete"
    return record


def write_record(folder: Path, record: Record) -> None:
    with replacing(folder / RECORD) as partial:
        partial.write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")


def results_in(folder: Path) -> list[Path]:
    """Everything but the record, hidden files and the executed notebook, which papermill writes first."""
    return sorted(p for p in folder.glob("[!.]*") if p.name != RECORD and p.suffix != ".ipynb")


def changes(old: Record, new: Record) -> dict[str, tuple[Any, Any]]:
    """The parameters that differ, each with its old and new value."""
    names = sorted(old.parameters | new.parameters)
    pairs = {name: (old.parameters.get(name), new.parameters.get(name)) for name in names}
    return {name: pair for name, pair in pairs.items() if not _same(*pair)}


def _same(old: Any, new: Any) -> bool:
    # One user gives the path of a data set that another leaves to be downloaded.
    is_optional_path = not (old and new) and str(old or new).startswith(_SOME_FOLDER)
    return old == new or is_optional_path


def check_folder(folder: Path, new: Record) -> None:
    """Raise unless the folder is free, or holds this same experiment at no greater length."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write results to {folder}: {nearest} is not a writable folder.")
    for link in filter(Path.is_symlink, folder.glob("*.ipynb")):
        raise InputError(f"{link} is a link, and papermill would overwrite the file behind it. Delete it.")
    old, results = read_record(folder), results_in(folder)
    if not results:
        return
    if old is None:
        raise InputError(f"{folder} holds other files, such as {results[0].name}. Choose another `out`.")
    conflicts = [
        f"{name} was {before!r} and is now {after!r}"
        for name, (before, after) in changes(old, new).items()
        if name not in _MAY_CHANGE and not (name in _MAY_GROW and after and after > (before or 0))
    ]
    if conflicts:
        raise InputError(
            f"{folder} holds results for other parameters: {'; '.join(conflicts)}. "
            "Choose another `out`, or delete that folder."
        )
