"""Learning curves of any runs. Those that differ only in their seed share a band."""

import textwrap
from collections.abc import Iterable, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import gymnasium as gym
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from rcrc_keras import figures
from rcrc_keras.config import Config
from rcrc_keras.envs.factories import undigested
from rcrc_keras.errors import InputError, unknown_name
from rcrc_keras.settings.groups import BUDGETS
from rcrc_keras.training.runs import HISTORY, MANIFEST, Run

CURVE = "curve.png"
MAX_CURVES, COLUMNS, NAMED_KEYS = 18, 3, 3
_X = {"frames": "Training frames", "generation": "Generation", "seconds": "Seconds of training"}
_Y = {"validation": "Validation score"} | {
    key: f"{key.title()} training score, with noise" for key in ("mean", "best", "worst")
}
_FIRST_KEYS = ("recipe", "model", "search", "extractor", "env_kwargs")
_SPOKEN = {"env", "seed", "weight_seed", *BUDGETS}


def plot(runs: Any, path: str | Path | None = None, x: str = "frames", y: str | None = None) -> Figure:
    """Compare learning curves, with a panel for each environment. A band spans the seeds around their mean.

    Args:
        runs: A run, a folder that is or holds runs (such as a sweep's), or a list of those. Runs that differ
            only in seed and budget share a curve. With a dict of lists, you name and group them yourself.
        path: Also write the figure there, as .png, .pdf or .svg.
        x: "frames", "generation" or "seconds".
        y: A column of the history, such as "mean" or "best". By default "validation", if every run has one.

    Example:
        >>> rc.plot([run], "curve.pdf").axes[0].get_title()
        'CartPole-v1'
    """
    path = path and figures.checked_path(path)
    if x not in _X:
        raise unknown_name("x axis", x, _X)
    groups = (
        {str(k): _found(v) for k, v in runs.items()} if isinstance(runs, Mapping) else _grouped(_found(runs))
    )
    if not 0 < len(groups) <= MAX_CURVES:
        raise InputError(f"A figure takes 1 to {MAX_CURVES} curves, got {len(groups)}.")
    panels: dict[str, dict[str, list[pd.DataFrame]]] = {}
    for name, group in groups.items():
        for run in group:
            panels.setdefault(undigested(run.settings.env), {}).setdefault(name, []).append(
                with_last_validation(run)
            )
    y = _column([history for curves in panels.values() for seeds in curves.values() for history in seeds], y)

    rows, columns = -(-len(panels) // COLUMNS), min(len(panels), COLUMNS)
    figure = Figure((2 + 4.4 * columns, 3.4 * rows + 0.3 + 0.22 * len(groups)), layout="constrained")
    looks = [{"color": colour, "linestyle": dashes} for dashes in ("-", "--") for colour in figures.COLOURS]
    look_of = dict(zip(groups, cycle(looks)))
    for number, (env, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        for name, histories in curves.items():
            pairs = [tuple(history[[x, y]].dropna().to_numpy().T) for history in histories]
            seeds = f" (mean and range of {len(pairs)} runs)" * (len(pairs) > 1)
            label = textwrap.fill(name + seeds, 30 + 45 * columns)
            figures.band(
                axes, pairs, label=label.replace("_", "\u200b_", label.startswith("_")), **look_of[name]
            )  # type: ignore[arg-type]
        _finish(axes, env, x, _Y.get(y, y), y in _Y)
    figures.legend_outside(figure, "outside lower left")
    if path:
        figures.write_figure(figure, path)
    return figure


def write_curve(run: Run) -> None:
    """Every run ends with this, and many take a second, so it does without the slow automatic layout."""
    history, figure = with_last_validation(run), Figure((7, 4))
    axes = figure.add_axes((0.12, 0.13, 0.85, 0.72))
    axes.plot(history.frames, history["mean"], color="0.6", linewidth=1, label="Training, with noise")
    scored = history.dropna(subset="validation")
    axes.plot(scored.frames, scored.validation, ".-", color=figures.COLOURS[0], label="Validation")
    _finish(axes, undigested(run.settings.env), "frames", "Score", True)
    figure.legend(loc="upper center", ncols=3, frameon=False)
    figures.write_figure(figure, run.folder / CURVE, dpi=100)


def _finish(axes: Axes, env: str, x: str, y_label: str, is_score: bool) -> None:
    if is_score and (spec := gym.registry.get(env)) and spec.reward_threshold is not None:
        axes.axhline(
            spec.reward_threshold, color="0.3", ls=":", lw=1, label="Solved, by Gymnasium's threshold"
        )
    axes.set_title(env, parse_math=False, y=1)
    axes.set(xlabel=_X[x], ylabel=y_label, xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=x != "seconds"))
    if x == "frames":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figures.tidy(axes)


def _found(source: Any) -> list[Run]:
    if isinstance(source, Run | str | Path):
        folder = source.folder if isinstance(source, Run) else Path(source)
        places = [folder, *sorted(folder.glob("*/")), *sorted(folder.glob("*/*/"))]
        places = places[:1] if (folder / MANIFEST).exists() else places
        if runs := [
            Run(place) for place in places if (place / MANIFEST).exists() and (place / HISTORY).exists()
        ]:
            return runs
        raise InputError(f"{folder} holds no run that has done a generation.")
    if not isinstance(source := getattr(source, "runs", source), Iterable):
        raise InputError(f"Expected runs or their folders, got a {type(source).__name__}.")
    runs = [
        run for each in (source.values() if isinstance(source, Mapping) else source) for run in _found(each)
    ]
    return list({run.folder.resolve(): run for run in runs}.values())


def with_last_validation(run: Run) -> pd.DataFrame:
    """With the validation of the chosen agent, which may have been off the schedule."""
    history = run.history
    if chosen := run.manifest["chosen"]:
        history.loc[history.generation == chosen["generation"], "validation"] = chosen["validation"]
    return history


def _column(histories: list[pd.DataFrame], y: str | None) -> str:
    shared = set.intersection(
        *({*history.select_dtypes("number").dropna(axis=1, how="all")} for history in histories)
    )
    if y and y not in shared:
        raise unknown_name("column", y, shared)
    return y or ("validation" if "validation" in shared else "mean")


def _grouped(runs: list[Run]) -> dict[str, list[Run]]:
    """Named by the settings in which they differ from the other runs on their environment."""
    traits = [_traits(run, run.settings) for run in runs]
    envs, groups = [undigested(run.settings.env) for run in runs], {}  # type: ignore[var-annotated]
    for run, own, env in zip(runs, traits, envs, strict=True):
        rivals = [other for other, where in zip(traits, envs, strict=True) if where == env and other != own]
        differences = [[key for key in own if other.get(key, own[key]) != own[key]] for other in rivals]
        keys = [key for key in own if any(key in keys for keys in differences)]
        if len(keys) > NAMED_KEYS:  # enough to tell it from each of the others
            keys = [key for key in keys if any(keys[:1] == [key] for keys in differences)]
        name = ", ".join(f"{key}={own[key]}" for key in keys) or f"recipe={own['recipe']}"
        groups.setdefault(name + ", with a teacher" * run.manifest["uses_teacher"], []).append(run)
    return groups


def _traits(run: Run, settings: Config) -> dict[str, Any]:
    values, used = settings.model_dump(mode="json"), settings.used() - _SPOKEN
    traits = {key: values[key] for key in (*_FIRST_KEYS, *sorted(used)) if key in used}
    start = (run.manifest.get("started_from") or {}).get("readout")
    return {"start": f"agent {start[:6]}" if start else "new"} | traits
