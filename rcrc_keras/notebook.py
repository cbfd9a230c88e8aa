"""What a notebook calls: `start()` after its parameters cell, and `finish()` in its last cell."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any, NoReturn

import pandas as pd
from IPython import get_ipython
from IPython.core.pylabtools import print_figure
from pydantic.fields import FieldInfo

from rcrc_keras.errors import InputError
from rcrc_keras.files import NOTEBOOKS
from rcrc_keras.provenance import hardware, versions
from rcrc_keras.runner.parameters import annotated_names, checked, field_types
from rcrc_keras.runner.record import Record, check_folder, new_record, results_in, write_record

_INJECTED_HEADING = "# Parameters\n"


@dataclass(frozen=True)
class _Experiment:
    folder: Path
    record: Record
    started: float


# A kernel runs one notebook, so it has one experiment at a time.
_current: _Experiment | None = None
# Folders that this kernel filled from values typed into the cell. Trying other values may overwrite them.
_drafts: set[Path] = set()


def start(extra: Mapping[str, FieldInfo] | None = None) -> dict[str, Any] | None:
    """Check the parameters, convert them in place to their annotations, and prepare the folder `out`.

    `extra`, such as `Config.model_fields`, holds further keys that papermill may inject. Those that
    it did inject are returned. Without `extra` nothing is, so that the cell shows no output.
    """
    global _current
    _current = None
    variables = get_ipython().user_ns
    declared, injected = _parameter_cells(variables["In"])
    types = field_types(extra or {})
    types |= {name: variables["__annotations__"][name] for name in declared}
    values = checked(injected | {name: variables[name] for name in declared}, types)
    if not injected and Path.cwd() == NOTEBOOKS.resolve():  # where JupyterLab starts a kernel
        values["out"] = str(NOTEBOOKS.resolve().parent / values["out"])
    variables.update({name: values[name] for name in declared})

    folder, record = Path(values["out"]), new_record(values)
    holds_runs = any(folder.glob("*/manifest.json"))  # training resumes rather than overwrites
    if injected or holds_runs or folder.resolve() not in _drafts:
        check_folder(folder, record)
    if not injected and not results_in(folder):
        _drafts.add(folder.resolve())
    folder.mkdir(parents=True, exist_ok=True)
    write_record(folder, record)
    _current = _Experiment(folder.resolve(), record, monotonic())
    _show_figures()
    pd.set_option("display.max_colwidth", None)  # a claim is longer than the default allows
    return None if extra is None else {name: value for name, value in values.items() if name not in declared}


def finish() -> None:
    """Mark the folder complete. Papermill's own status also says so for cells that never ran."""
    _end("complete")


def skip(reason: str) -> NoReturn:
    """Stop the notebook without an error. The report shows `reason`, which should say what to do."""
    _end("skipped", reason)
    print(f"Skipped: {reason}")
    warnings.filterwarnings("ignore", "To exit")  # IPython's advice on meeting SystemExit
    raise SystemExit(0)


def _show_figures() -> None:
    """Our figures bypass pyplot, so a kernel would print their size rather than draw them."""
    png = get_ipython().display_formatter.formatters["image/png"]
    png.for_type_by_name("matplotlib.figure", "Figure", print_figure)


def _end(status: str, reason: str = "") -> None:
    if _current is None:
        raise InputError("Run the cell that calls notebook.start() first.")
    ending = {
        "status": status,
        "reason": reason,
        "seconds": round(monotonic() - _current.started, 1),
        "files": [p.name for p in results_in(_current.folder) if p.is_file() and p.suffix != ".npz"],
        "versions": versions(),
        "hardware": hardware(),
    }
    write_record(_current.folder, _current.record.model_copy(update=ending))


def _parameter_cells(history: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The names in the parameters cell when it last ran, and the values that papermill injected after it."""
    injected: dict[str, Any] = {}
    for source in reversed(history):
        declared = annotated_names(source)
        if "out" in declared:
            return declared, injected
        if source.startswith(_INJECTED_HEADING) and not injected:
            # Later cells may have reused these names, so the notebook's variables will not do.
            exec(source, {}, injected)
    raise InputError("Run the parameters cell first. It must set `out: str`.")
