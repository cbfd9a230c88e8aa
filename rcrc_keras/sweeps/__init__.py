"""Train every run of a sweep, and compare them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rcrc_keras.errors import InputError
from rcrc_keras.figures import save_figure
from rcrc_keras.files import contents_of, replacing
from rcrc_keras.report import save_table
from rcrc_keras.scores import interval95
from rcrc_keras.sweeps.plan import Combination, plan_sweep
from rcrc_keras.sweeps.plot import curves_with_bands
from rcrc_keras.training.event_log import check_tensorboard
from rcrc_keras.training.runs import Run
from rcrc_keras.training.variants import check_all, train_all
from rcrc_keras.workers import Workers, check_worker_count, open_workers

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
    scheduler: Any = None,
    progress: bool = True,
    tensorboard: bool = False,
    **changes: Any,
) -> Sweep:
    """Train every combination of settings on every seed. The same call again resumes.

    Args:
        source: A YAML file or a dict of settings, with `seeds`, and any `grid` and `variants`.
        out: The sweep's folder.
        workers, scheduler, progress, tensorboard: As for `train`.
        **changes: Top-level keys that go on top.

    Returns:
        The tables `results` and `summary`, the `figure`, and the `runs` by combination and seed.

    Example:
        >>> common = {"recipe": "evolve", "env": "CartPole-v1", "generations": 1}
        >>> list(rc.sweep(common, "steps", 1, progress=False, seeds=[0], grid={"sigma": [0.5, 1]}).runs)
        [('sigma=0.5', 0), ('sigma=1.0', 0)]
    """
    combinations, out = plan_sweep(source, changes), Path(out)
    check_worker_count(workers)
    if tensorboard:
        check_tensorboard()
    _check_folder(out)
    planned = [
        (combination.name, config, Run(folder))
        for combination in combinations
        for config, folder in zip(combination.configs, combination.folders(out), strict=True)
    ]
    planned.sort(key=lambda plan: plan[1].seed)  # so that every combination has a first result early
    plans = {f"{name}, seed {config.seed}": (config, run) for name, config, run in planned}
    check_all(plans)
    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / MARKER) as path:
        path.write_text(json.dumps(FORMAT) + "\n")
    with open_workers(workers, scheduler) as pool:
        train_all(plans, pool, progress, tensorboard)

    runs = {(name, config.seed): run for name, config, run in planned}
    results = save_table(_results(combinations, runs, out), out, "results")
    summary = save_table(_summary(combinations, runs), out, "summary")
    figure = curves_with_bands(results, summary)
    save_figure(figure, out, "curves")
    return Sweep(results, summary, figure, runs)


def _check_folder(out: Path) -> None:
    is_used = contents_of(out, MARKER)
    try:
        is_ours = not is_used or json.loads((out / MARKER).read_bytes()) == FORMAT
    except ValueError:
        is_ours = False
    if not is_ours:
        raise InputError(f"{out / MARKER} is damaged, not ours, or from a later rcrc-keras.")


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
        row = {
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
        rows.append(row)
    return pd.DataFrame(rows)
