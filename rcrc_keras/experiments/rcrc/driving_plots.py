"""Learning curves, spreads of scores and laps."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from rcrc_keras.envs.car_racing.tracks import load_track
from rcrc_keras.experiments.rcrc.driving import WORST_LAPS, Test
from rcrc_keras.training.runs import Run


def _label(name: str, run: Run) -> str:
    return f"{name} (with a teacher)" if run.manifest["uses_teacher"] else name


def validation_of(run: Run) -> pd.Series:
    """Each generation's validation score. That of the chosen one may be off the history's schedule."""
    history, chosen = run.history, run.manifest["chosen"]
    return history.validation.mask(history.generation == chosen["generation"], chosen["validation"])


def learning_curves(runs: Mapping[str, Run]) -> Figure:
    """Lines are noisy training episodes, dots the noiseless readout on validation episodes."""
    figure = Figure((11, 4.2), layout="constrained")
    by_frames, by_minutes = figure.subplots(1, 2, sharey=True)
    for (name, run), colour in zip(runs.items(), sns.color_palette(n_colors=len(runs)), strict=True):
        history, validation = run.history, validation_of(run)
        for axes, x in ((by_frames, history.frames / 1e6), (by_minutes, history.seconds / 60)):
            axes.plot(x, history["mean"], color=colour, alpha=0.45, linewidth=1)
            axes.plot(x, validation, "o", color=colour, markersize=4, label=_label(name, run))
            axes.grid(alpha=0.3)
    by_frames.set(xlabel="Training frames seen (millions)", ylabel="Mean score", xlim=(0, None))
    by_minutes.set(xlabel="Minutes", xlim=(0, None))
    by_minutes.legend(loc="lower right")
    figure.suptitle("Lines: training episodes, with their noise. Dots: validation episodes.", fontsize=10)
    return figure


def score_spread(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> Figure:
    figure = Figure((9, 1.3 + 0.55 * len(runs)), layout="constrained")
    axes = figure.subplots()
    for row, (name, colour) in enumerate(zip(runs, sns.color_palette(n_colors=len(runs)), strict=True)):
        scores = tests[name]["scores"]
        axes.scatter(scores, row + np.linspace(-0.25, 0.25, len(scores)), s=12, color=colour, alpha=0.7)
        axes.vlines(tests[name]["mean"], row - 0.4, row + 0.4, color="black")
    axes.set_yticks(range(len(runs)), [_label(name, run) for name, run in runs.items()])
    axes.set(xlabel="Score of each test episode on Gymnasium; the bar is the mean")
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    return figure


def worst_laps(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> Figure:
    """The paths of each run's lowest-scoring CarRacing test episodes."""
    figure = Figure((3 * WORST_LAPS, 2.9 * len(runs)), layout="constrained")
    for (name, run), row in zip(
        runs.items(), figure.subplots(len(runs), WORST_LAPS, squeeze=False), strict=True
    ):
        for axes, lap in zip(row, tests[name]["worst"], strict=False):
            centre, path = load_track(lap["seed"]).centre, np.array(lap["path"])
            axes.plot(*np.vstack([centre, centre[:1]]).T, color="0.82", linewidth=7)
            axes.plot(*path.T, color="tab:red", linewidth=1)
            axes.plot(*path[0], "o", color="black", markersize=4)
            axes.set_title(f"{_label(name, run)}\ntrack {lap['seed']}: {lap['score']:.0f}", fontsize=9)
        for axes in row:
            axes.set_aspect("equal")
            axes.set_axis_off()
    return figure
