"""experiment.json: whose folder this is, which parameters filled it, and whether the notebook ended."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from rcrc_keras import __version__, files
from rcrc_keras.errors import InputError
from rcrc_keras.settings.reading import read_settings

RECORD, EARLIER = "experiment.json", "earlier.results"
SIZES = ("tiny", "quick", "full")
# These say where the work is done and do not change its result.
_UNRECORDED = {"out", "workers", "scheduler"}


class Record(BaseModel):
    format: Literal["rcrc-keras experiment 1"]
    status: Literal["incomplete", "skipped", "complete"]
    parameters: dict[str, Any]
    basis: str = ""  # a digest of the package's version and presets
    request: str = ""  # a digest of all that `reproduce` ran: the basis, the parameters and the code
    reason: str = ""
    seconds: float = 0
    files: list[str] = []
    versions: dict[str, str] = {}
    hardware: dict[str, str | int] = {}


def new_record(parameters: Mapping[str, Any]) -> Record:
    kept = {name: _portable(value) for name, value in parameters.items() if name not in _UNRECORDED}
    return Record(format="rcrc-keras experiment 1", status="incomplete", parameters=kept, basis=basis())


def basis() -> str:
    found = [path for name in ("paper", "evolve", "imitate") for path in files.PARAMS.glob(f"{name}*.yaml")]
    presets = {path.name: read_settings(path) for path in found if path.name.split(".")[-2] not in SIZES}
    return digest(__version__, presets)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:12]


def _portable(value: Any) -> Any:
    """The value as JSON. Records get published, so a digest stands for a path's folders and its date."""
    match value := to_jsonable_python(value):
        case dict():
            return {key: _portable(item) for key, item in value.items()}
        case list():
            return [_portable(item) for item in value]
        case str() if _is_path(value):
            path = Path(value).expanduser().resolve()
            return f".../{path.name} {digest(path, path.exists() and path.stat().st_mtime)}"
    return value


def _is_path(text: str) -> bool:
    """A slash is not enough: "ALE/Pong-v5" names an environment."""
    is_anchored = Path(text).is_absolute() or text.startswith(("./", "../", "~/"))
    return is_anchored or (bool({os.sep, "."} & set(text)) and os.access(text, os.F_OK))


def read_record(folder: Path) -> Record | None:
    """None if the folder has no record. One that has lost a result file counts as incomplete."""
    if not (folder / RECORD).is_file():
        return None
    try:
        record = Record.model_validate_json(files.checked_file(folder / RECORD).read_bytes())
    except ValidationError:
        raise InputError(f"{folder / RECORD} is damaged, or is from another program or version.") from None
    if not all((folder / name).exists() for name in record.files):
        record.status = "incomplete"
    return record


def write_record(folder: Path, record: Record) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with files.replacing(folder / RECORD) as partial:
        partial.write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")


def result_files(folder: Path) -> list[str]:
    names = files.contents_of(folder, RECORD)
    return [name for name in names if name != RECORD and (folder / name).is_file()]


def check_folder(folder: Path) -> Record | None:
    """Raise unless the folder is free or an experiment's. Returns the record that it holds."""
    files.contents_of(folder, RECORD)
    if not os.access(next(filter(Path.exists, (folder, *folder.absolute().parents))), os.W_OK):
        raise InputError(f"Cannot write results to {folder}. Choose another `out`.")
    written = [*folder.glob("*.ipynb"), folder / EARLIER, *folder.glob(f"{EARLIER}/*")]
    for link in filter(Path.is_symlink, written):
        raise InputError(f"{link} is a link, and what lies behind it would be overwritten. Delete it.")
    return read_record(folder)


def claim_folder(folder: Path, new: Record) -> None:
    """Set aside the files that other parameters made, and bring back any that these made before."""
    old, own = check_folder(folder), _shelf(folder, new)
    if old and (shelf := _shelf(folder, old)) != own and (names := result_files(folder)):
        write_record(shelf, old)
        for name in names:
            (folder / name).move_into(shelf)
    write_record(folder, new)
    for name in result_files(own):
        (own / name).move_into(folder)


def _shelf(folder: Path, record: Record) -> Path:
    return folder / EARLIER / digest(record.basis, record.parameters)
