"""Run the experiments' notebooks through papermill, checking what papermill does not."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import nbformat
from pydantic_core import to_jsonable_python

from rcrc_keras import files
from rcrc_keras.errors import InputError, unknown_name
from rcrc_keras.progress import tell
from rcrc_keras.report import report_path, write_report
from rcrc_keras.runner.kernel import execute
from rcrc_keras.runner.parameters import checked, stored_types
from rcrc_keras.runner.record import SIZES, check_folder, digest, new_record, read_record, write_record
from rcrc_keras.settings.reading import read_settings

EXECUTED = "executed.ipynb"


def experiment_names() -> list[str]:
    """The driver comes first, since it is what most people wait for."""
    names = (path.stem for path in files.NOTEBOOKS.glob("[!.]*.ipynb"))
    return sorted(names, key=lambda name: (name != "train", name))


def reproduce(
    experiments: Iterable[str] = (),
    size: str = "quick",
    out: str | Path = "outputs",
    overrides: Mapping[str, Any] | None = None,
) -> Path:
    """Run each experiment (by default all) into OUT/SIZE/NAME/, and return the path of the report.

    Each override goes to the notebooks that accept it. A failure does not stop the other experiments:
    it is raised as an InputError once the report is written.
    """
    if size not in SIZES:
        raise unknown_name("size", size, SIZES)
    root = Path(out, size)
    jobs = _plan(list(dict.fromkeys(experiments)) or experiment_names(), size, root, overrides or {})
    report_path(root)
    failures = [failure for name, parameters in jobs.items() if (failure := _run(name, parameters))]
    report = write_report(root)
    if failures:
        raise InputError("\n".join([*failures, f"The report on the rest is {report}."]))
    return report


def _plan(names: list[str], size: str, root: Path, overrides: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each experiment's parameters, checked now so that a slip in the last does not surface hours later."""
    for name in set(names) - set(experiment_names()):
        raise unknown_name("experiment", name, experiment_names())
    signatures = {name: stored_types(*_code(name)) for name in names}
    accepted = {key for types in signatures.values() for key in types} - {"out"}
    for key in overrides.keys() - accepted:
        raise unknown_name("parameter", key, accepted)

    jobs = {}
    for name, types in signatures.items():
        chosen = {key: to_jsonable_python(value) for key, value in overrides.items() if key in types}
        jobs[name] = read_settings(files.PARAMS / f"{name}.{size}.yaml") | chosen | {"out": str(root / name)}
        try:
            checked(jobs[name], types)
        except InputError as error:
            raise InputError(f"{name} ({size}): {error}") from None
        check_folder(root / name)
    return jobs


def _code(name: str) -> tuple[str, str]:
    """All the code of a notebook, and that of its parameters cell."""
    cells = nbformat.read(files.NOTEBOOKS / f"{name}.ipynb", as_version=4).cells
    for cell in cells:
        if "parameters" in cell.metadata.get("tags", []):
            return "\n".join(c.source for c in cells if c.cell_type == "code"), cell.source
    raise InputError(f"{name}.ipynb has no cell tagged `parameters`.")


def _run(name: str, parameters: dict[str, Any]) -> str | None:
    """Run one notebook unless its results are there. Returns what went wrong, if anything did."""
    folder, new = Path(parameters["out"]), new_record(parameters)
    old, request = read_record(folder) or new, digest(new.basis, new.parameters, _code(name))
    if (old.status, old.request) == ("complete", request):
        tell(f"{name}: already complete in {folder}; another --out computes it anew")
        return None
    tell(f"{name}: running")
    # A notebook that fails before its start() must not be credited with an earlier record.
    write_record(folder, old.model_copy(update={"status": "incomplete"}))
    error = execute(files.NOTEBOOKS / f"{name}.ipynb", folder / EXECUTED, parameters)
    record = read_record(folder) or new
    if error or record.status == "incomplete":
        tell(f"{name}: failed")
        cause = error or "it ended without calling notebook.finish()"
        return f"{name} failed: {cause}\n  See {folder / EXECUTED}"
    write_record(folder, record.model_copy(update={"request": request}))
    outcome = f"skipped. {record.reason}" if record.status == "skipped" else f"done in {record.seconds:.0f} s"
    tell(f"{name}: {outcome}")
    return None
