"""Train every run of a sweep, and compare them."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import pandas as pd

from rcrc_keras.agents.rollout import fingerprint
from rcrc_keras.envs.arena import interface_of
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError
from rcrc_keras.files import replacing
from rcrc_keras.progress import progress_bar
from rcrc_keras.report import save_figure, save_table
from rcrc_keras.scores import interval95
from rcrc_keras.sweeps.plan import Combination, blaming, plan_sweep
from rcrc_keras.sweeps.plot import curves_with_bands
from rcrc_keras.training.event_log import check_tensorboard
from rcrc_keras.training.loop import search_for, train, useful_workers
from rcrc_keras.training.runs import Run
from rcrc_keras.workers.dask_workers import Workers, check_worker_count, open_workers

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure

MARKER = "sweep.json"
FORMAT = {"format": "rcrc-keras sweep", "format_version": 1}


@dataclass(frozen=True)
class Sweep:
    results: pd.DataFrame  # a row for each generation of each run
    summary: pd.DataFrame  # a row for each combination
    figure: Figure
    runs: dict[tuple[str, int], Run]  # by the combination's name and the seed


def sweep(
    source: str | Path | Mapping[str, Any],
    out: str | Path,
    workers: int | Workers | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
    tensorboard: bool = False,
    **changes: Any,
) -> Sweep:
    """Run the sweep in a YAML file or a dict, with `changes` on top. The same call again resumes."""
    return run_sweep(plan_sweep(source, changes), Path(out), workers, scheduler, progress, tensorboard)


def run_sweep(
    combinations: list[Combination],
    out: Path,
    workers: int | Workers | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
    tensorboard: bool = False,
) -> Sweep:
    check_worker_count(workers)
    if tensorboard:
        check_tensorboard()
    _check_folder(out)
    runs, configs = {}, {}
    for combination in combinations:
        for config, folder in zip(combination.configs, combination.folders(out), strict=True):
            key = combination.name, config.seed
            runs[key], configs[key] = Run(folder), config
    unfinished = {key for key, run in runs.items() if not run.is_complete(configs[key])}
    for key in sorted(unfinished):
        runs[key].check_usable(configs[key])
    to_train = [c for c in combinations if any((c.name, config.seed) in unfinished for config in c.configs)]
    interfaces = [_checked_interface(combination) for combination in to_train]

    with ExitStack() as stack:
        if to_train:
            useful = max(useful_workers(combination.configs[0]) for combination in to_train)
            workers = stack.enter_context(open_workers(workers, scheduler, useful))
            # Some faults of a model show only when its weights are drawn.
            jobs = [(c.configs[0], interface) for c, interface in zip(to_train, interfaces, strict=True)]
            drawn = workers.results(fingerprint, jobs)
            for combination in to_train:
                with blaming(combination.name):
                    next(drawn)
            _mark(out)
        # Seed by seed, so that every combination has a first result early.
        order = sorted(runs, key=lambda key: key[1])
        for name, seed in progress_bar(order, desc="Sweep", unit="run", disable=not progress):
            with blaming(f"{name}, seed {seed}"):
                train(configs[name, seed], runs[name, seed].folder, workers, None, progress, tensorboard)

    results = save_table(_results(combinations, runs, out), out, "results")
    summary = save_table(_summary(combinations, runs), out, "summary")
    figure = curves_with_bands(results, summary)
    save_figure(figure, out, "curves")
    return Sweep(results, summary, figure, runs)


def _checked_interface(combination: Combination) -> Interface:
    with blaming(combination.name):
        interface = interface_of(combination.configs[0])
        search_for(combination.configs[0], interface)
    return interface


def _check_folder(out: Path) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file, not a folder.")
    names = sorted(path.name for path in out.iterdir() if not path.name.startswith("."))
    if names and MARKER not in names:
        raise InputError(f"{out} holds other files ({', '.join(names[:3])}). Choose an empty folder.")
    try:
        is_ours = not names or json.loads((out / MARKER).read_bytes()) == FORMAT
    except ValueError:
        is_ours = False
    if not is_ours:
        raise InputError(f"{out / MARKER} is damaged, not ours, or from a later rcrc-keras.")


def _mark(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / MARKER) as path:
        path.write_text(json.dumps(FORMAT) + "\n")


def _results(combinations: list[Combination], runs: dict[tuple[str, int], Run], out: Path) -> pd.DataFrame:
    tables = []
    for combination in combinations:
        for config in combination.configs:
            run = runs[combination.name, config.seed]
            labels = {"combination": combination.name, **combination.columns, "seed": config.seed}
            history = run.history.rename(columns={"sigma": "current_sigma"})  # sigma is a setting too
            table = pd.DataFrame(labels, history.index).join(history)
            tables.append(table.assign(folder=run.folder.relative_to(out).as_posix()))
    return pd.concat(tables, ignore_index=True)


def _summary(combinations: list[Combination], runs: dict[tuple[str, int], Run]) -> pd.DataFrame:
    rows = []
    for combination in combinations:
        own = [runs[combination.name, config.seed] for config in combination.configs]
        scores = [run.manifest["chosen"]["validation"] for run in own]
        low, high = interval95(scores)
        rows.append(
            {
                "combination": combination.name,
                **combination.columns,
                "uses_teacher": own[0].manifest["uses_teacher"],
                "seeds": len(own),
                "frames": round(fmean(run.history.frames.iloc[-1] for run in own)),
                "validation": fmean(scores),
                "ci95_low": low,
                "ci95_high": high,
                "lowest": min(scores),
                "highest": max(scores),
            }
        )
    return pd.DataFrame(rows)
