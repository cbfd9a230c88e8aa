"""Run the experiments' notebooks through papermill, checking what papermill does not."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from rcrc_keras import files
from rcrc_keras.errors import InputError, unknown_name
from rcrc_keras.report import report_path, write_report
from rcrc_keras.runner.kernel import execute
from rcrc_keras.runner.parameters import checked, signature
from rcrc_keras.runner.record import Record, changes, check_folder, new_record, read_record, write_record
from rcrc_keras.settings.reading import read_settings

SIZES = ("tiny", "quick", "full")
EXECUTED = "executed.ipynb"


@dataclass(frozen=True)
class _Job:
    name: str
    folder: Path
    parameters: dict[str, Any]
    record: Record


def experiment_names() -> list[str]:
    return sorted(path.stem for path in files.NOTEBOOKS.glob("[!.]*.ipynb"))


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
    failures = [failure for job in jobs if (failure := _run(job))]
    report = write_report(root)
    if failures:
        raise InputError("\n".join([*failures, f"The report on the rest is {report}."]))
    return report


def _plan(names: list[str], size: str, root: Path, overrides: Mapping[str, Any]) -> list[_Job]:
    """Check everything now, so that a slip in the last experiment does not surface hours later."""
    for name in names:
        if name not in experiment_names():
            raise unknown_name("experiment", name, experiment_names())
    signatures = {name: signature(files.NOTEBOOKS / f"{name}.ipynb") for name in names}
    accepted = {key for types, _ in signatures.values() for key in types} - {"out"}
    for key in overrides:
        if key not in accepted:
            raise unknown_name("parameter", key, accepted)

    jobs = []
    for name, (types, defaults) in signatures.items():
        parameters = read_settings(files.PARAMS / f"{name}.{size}.yaml")
        parameters |= {key: to_jsonable_python(value) for key, value in overrides.items() if key in types}
        parameters["out"] = str(root / name)
        try:
            record = new_record(checked(defaults | parameters, types))
        except InputError as error:
            raise InputError(f"{name} ({size}): {error}") from None
        check_folder(root / name, record)
        jobs.append(_Job(name, root / name, parameters, record))
    return jobs


def _run(job: _Job) -> str | None:
    """Run one notebook unless its results are there. Returns what went wrong, if anything did."""
    old = read_record(job.folder)
    if old and old.status == "complete" and not changes(old, job.record):
        _say(f"{job.name}: already complete in {job.folder}; another --out computes it anew")
        return None
    _say(f"{job.name}: running")
    job.folder.mkdir(parents=True, exist_ok=True)
    # A notebook that fails before its start() must not be credited with an earlier record.
    write_record(job.folder, job.record)
    error = execute(files.NOTEBOOKS / f"{job.name}.ipynb", job.folder / EXECUTED, job.parameters)
    record = read_record(job.folder)
    if error or record is None or record.status == "incomplete":
        _say(f"{job.name}: failed")
        cause = error or "it ended without calling notebook.finish()"
        return f"{job.name} failed: {cause}\n  See {job.folder / EXECUTED}"
    outcome = f"skipped. {record.reason}" if record.status == "skipped" else f"done in {record.seconds:.0f} s"
    _say(f"{job.name}: {outcome}")
    return None


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
