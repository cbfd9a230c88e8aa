"""What a notebook calls: `start()` after its parameters cell, and `finish()` in its last cell."""

import re
import warnings
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from time import monotonic
from typing import Any, NoReturn

import pandas as pd
from IPython import get_ipython
from IPython.core.pylabtools import print_figure
from pydantic.fields import FieldInfo

from rcrc_keras.errors import InputError
from rcrc_keras.progress import tell
from rcrc_keras.provenance import hardware, versions
from rcrc_keras.runner.parameters import accepted_types, annotations_in, checked
from rcrc_keras.runner.record import Record, claim_folder, new_record, result_files, write_record

# A kernel runs one notebook, so it has one experiment at a time: its folder, its record and when it began.
_current: tuple[Path, Record, float] | None = None


def start(extra: Mapping[str, FieldInfo] | None = None) -> dict[str, Any] | None:
    """Check the parameters, convert them in place to their annotations, and prepare the folder `out`.

    `extra`, such as `Config.model_fields`, holds further keys that papermill may inject. Those that
    it did inject are returned. Without `extra` nothing is, so that the cell shows no output.
    """
    global _current
    _current, shell = None, get_ipython()
    _tidy_output(shell)
    variables = shell.user_ns
    source, injected = _parameters_cell(variables["In"])
    if not injected:
        shell.events.register("post_run_cell", _follow_edits)
    declared = annotations_in(source)
    given = {name: variables[name] for name in [*declared, *injected]}
    values = checked(given, accepted_types(source, variables, extra or {}))
    if "out" not in injected and Path.cwd().name == "notebooks":  # where JupyterLab starts a kernel
        values["out"] = str(Path.cwd().parent / values["out"])
    variables.update({name: values[name] for name in declared})

    folder, record = Path(values["out"]).resolve(), new_record(values)
    claim_folder(folder, record)
    _current = folder, record, monotonic()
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


def _end(status: str, reason: str = "") -> None:
    if _current is None:
        raise InputError("Run the cell that calls notebook.start() first.")
    folder, record, started = _current
    ending = {"status": status, "reason": reason, "seconds": round(monotonic() - started, 1)}
    made = {"files": result_files(folder), "versions": versions(), "hardware": hardware()}
    write_record(folder, record.model_copy(update=ending | made))


def _parameters_cell(cells: list[str]) -> tuple[str, list[str]]:
    """Its text, since a kernel keeps no annotations, and the names that papermill injected after it."""
    for cell, following in reversed(list(pairwise([*cells, ""]))):
        if "out" in annotations_in(cell):
            is_injected = following.startswith("# Parameters\n")
            return cell, re.findall(r"^(\w+) = ", following, re.M) if is_injected else []
    raise InputError("Run the parameters cell first. It must set `out: str`.")


def _follow_edits(result: Any) -> None:
    """Start again when the parameters cell has run again, so that `out` and the record follow it."""
    if result and result.success and "out" in annotations_in(result.info.raw_cell):
        try:
            start()
        except InputError as error:
            tell(str(error))


def _tidy_output(shell: Any) -> None:
    """Show a refusal without its traceback, a claim in full, and figures, since ours bypass pyplot."""
    shell.set_custom_exc(
        (InputError,), lambda _, *error, **__: shell.showtraceback(error, exception_only=True)
    )
    pd.set_option("display.max_colwidth", None)
    shell.display_formatter.formatters["image/png"].for_type_by_name(
        "matplotlib.figure", "Figure", print_figure
    )
