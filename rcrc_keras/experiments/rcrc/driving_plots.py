"""Learning curves, spreads of scores, laps, and the course of CMA-ES as in the RCRC paper's Figure 4."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rcrc_keras.envs.car_racing.tracks import load_track
from rcrc_keras.experiments.rcrc.driving import WORST_LAPS, Test, labelled
from rcrc_keras.experiments.rcrc.paper import SOLVED, where_trained
from rcrc_keras.training.runs import Run

SMOOTHING = 0.025  # of the run's length


def _validation(run: Run) -> pd.Series:
    """Each generation's validation score. That of the chosen one may be off the history's schedule."""
    history, chosen = run.history, run.manifest["chosen"]
    return history.validation.mask(history.generation == chosen["generation"], chosen["validation"])


def learning_curves(runs: Mapping[str, Run]) -> Figure:
    """Lines are noisy training episodes, dots the noiseless readout on validation episodes."""
    figure = Figure((11, 4.2), layout="constrained")
    by_frames, by_minutes = figure.subplots(1, 2, sharey=True)
    for (name, run), colour in zip(runs.items(), sns.color_palette(n_colors=len(runs)), strict=True):
        history, validation = run.history, _validation(run)
        for axes, x in ((by_frames, history.frames / 1e6), (by_minutes, history.seconds / 60)):
            axes.plot(x, history["mean"], color=colour, alpha=0.45, linewidth=1)
            axes.plot(x, validation, "o", color=colour, markersize=4, label=labelled(name, run))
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
    axes.set_yticks(range(len(runs)), [labelled(name, run) for name, run in runs.items()])
    axes.set(xlabel="Score of each test episode on Gymnasium; the bar is the mean")
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    return figure


def worst_laps(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> Figure:
    """The paths of each run's lowest-scoring CarRacing test episodes."""
    figure = Figure((3 * WORST_LAPS, 2.9 * len(runs)), layout="constrained")
    rows = figure.subplots(len(runs), WORST_LAPS, squeeze=False)
    for (name, run), row in zip(runs.items(), rows, strict=True):
        for axes, lap in zip(row, tests[name]["worst"], strict=False):
            centre, path = load_track(lap["seed"]).centre, np.array(lap["path"])
            axes.plot(*np.vstack([centre, centre[:1]]).T, color="0.82", linewidth=7)
            axes.plot(*path.T, color="tab:red", linewidth=1)
            axes.plot(*path[0], "o", color="black", markersize=4)
            axes.set_title(f"{labelled(name, run)}\ntrack {lap['seed']}: {lap['score']:.0f}", fontsize=9)
        for axes in row:
            axes.set_aspect("equal")
            axes.set_axis_off()
    return figure


def figure_4(runs: Mapping[str, Run]) -> Figure:
    figure = Figure((9, 4.6), layout="constrained")
    axes = figure.subplots()
    for name, run in runs.items():
        axes.plot("generation", "best", data=run.history, linewidth=1, label=name)
    axes.axhline(SOLVED, color="0.3", linestyle=":", linewidth=1, label=f"solved, {SOLVED}")
    axes.set(xlabel="Generation", xlim=(0, None))
    axes.set_ylabel(f"Best candidate's mean score, {where_trained(*runs.values())}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    return figure


def search_course(runs: Mapping[str, Run]) -> Figure:
    """The average candidate, the search's mean on validation tracks, and the step size."""
    figure = Figure((12, 4.6), layout="constrained")
    scores, steps = figure.subplots(1, 2, sharex=True)
    for (name, run), colour in zip(runs.items(), sns.color_palette(n_colors=len(runs)), strict=True):
        history = run.history
        window = int(SMOOTHING * len(history)) + 1
        average = history["mean"].rolling(window, min_periods=1, center=True).mean()
        scores.plot(history.generation, average, color=colour, label=name)
        scores.plot(history.generation, _validation(run), "o", color=colour, markersize=3)
        steps.plot(history.generation, history.sigma, color=colour)
    scores.set(xlabel="Generation", ylabel=f"Score {where_trained(*runs.values())}")
    scores.set_title("Lines: the average candidate, smoothed. Dots: validation of their mean.", fontsize=10)
    steps.set(xlabel="Generation", ylabel="Step size σ", yscale="log")
    steps.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in (scores, steps):
        axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    return figure
