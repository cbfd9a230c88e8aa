"""Validation scores against time, ours beside the peers'."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from rcrc_keras.experiments.suite.race import OURS
from rcrc_keras.figures import COLOURS, band, legend_outside, tidy
from rcrc_keras.training.runs import Run

_COLUMNS = 4
_SIDES = {OURS: "Ours", "stable_baselines3": "Stable-Baselines3", "sbx": "SBX"}


def learning_curves(runs: pd.DataFrame, out: str | Path) -> Figure:
    """A panel for each task, with a band over the seeds of each preset."""
    histories = [Run(Path(out, name)).history.dropna(subset="validation") for name in runs.folder]
    lines = runs.assign(
        label=runs.preset.eq("evolve").map({True: "The default", False: "Tuned"}),
        points=[(history.frames / 1000, history.validation) for history in histories],
    )
    return _panels(lines, runs, "Thousands of training frames", "linear")


def race_curves(runs: pd.DataFrame, timed: pd.DataFrame) -> Figure:
    """The same for each side on the stopwatch. A seed that has ended keeps its last score."""
    timed = timed[timed.test.isna()]
    curves = map(pd.DataFrame, timed.curve)
    lines = timed.assign(label=timed.side.map(_SIDES), points=[(c.seconds, c.validation) for c in curves])
    return _panels(lines, runs, "CPU seconds of training", "log")


def _panels(lines: pd.DataFrame, runs: pd.DataFrame, across: str, scale: str) -> Figure:
    tasks, colours = lines.groupby("task", sort=False), dict(zip(lines.label.unique(), COLOURS, strict=False))
    height = -(-len(tasks) // _COLUMNS)
    figure = Figure(figsize=(13, 2.4 * height + 0.8), layout="constrained")
    for number, (task, own) in enumerate(tasks, 1):
        shared = figure.axes[0] if figure.axes and scale == "log" else None
        axes = figure.add_subplot(height, _COLUMNS, number, title=task, xscale=scale, sharex=shared)
        for label, seeds in own.groupby("label", sort=False):
            band(axes, list(seeds.points), color=colours[label], label=label)
        facts = runs[runs.task == task].iloc[0]
        if pd.notna(facts.quoted):
            axes.axhline(facts.quoted, color="0.4", ls="--", linewidth=1, label="The Zoo's score, quoted")
        # A first policy can be so bad that it would flatten the rest.
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, facts.random - 0.2 * (high - facts.random)), high)
        tidy(axes)
    legend_outside(figure, "outside upper center", ncols=4)
    figure.supxlabel(across)
    figure.supylabel("Validation score")
    return figure
