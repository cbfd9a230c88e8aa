"""Learning curves, spreads of scores, laps, and the course of CMA-ES as in the RCRC paper's Figure 4."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count, cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rcrc_keras.envs.car_racing.tracks import load_track
from rcrc_keras.experiments.rcrc.driving import WORST_LAPS, Test, is_car_racing, labelled
from rcrc_keras.experiments.rcrc.paper import SOLVED, search_letters, where_trained
from rcrc_keras.figures import COLOURS, band, legend_outside, tidy
from rcrc_keras.training.curves import with_last_validation
from rcrc_keras.training.runs import Run

SMOOTHING = 0.025  # of the run's length
DASHES = ("-", "--", "-.", ":")
_SOLVED_LINE: dict[str, Any] = {"color": "0.2", "ls": ":", "lw": 1, "label": f"solved, {SOLVED}"}


def learning_curves(runs: Mapping[str, Run]) -> Figure:
    """Validation scores. Runs whose names differ only in a last number, such as a seed, share a band."""
    figure, groups = Figure((11, 4.4), layout="constrained"), defaultdict(list)
    for name, run in runs.items():
        history = with_last_validation(run).dropna(subset="validation")
        groups[labelled(re.sub(r"\W\d+$", "", name), run)].append(history)
    panels = figure.subplots(1, 2, sharey=True)
    across = (("frames", 1e6, "Training frames (millions)"), ("seconds", 60, "Minutes"))
    for axes, (column, unit, title) in zip(panels, across, strict=True):
        for (name, seeds), colour in zip(groups.items(), cycle(COLOURS)):
            label = name + f", mean and range of {len(seeds)}" * (len(seeds) > 1)
            band(axes, [(own[column] / unit, own.validation) for own in seeds], color=colour, label=label)
        if all(map(is_car_racing, (run.config for run in runs.values()))):
            _mark_solved(axes)
        axes.set(xlabel=title, xlim=(0, None))
    panels[0].set_ylabel("Validation score")
    tidy(*panels)
    legend_outside(figure, "outside upper center", ncols=3)
    return figure


def score_spread(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> Figure:
    figure = Figure((9, 1.3 + 0.55 * len(runs)), layout="constrained")
    axes = figure.subplots()
    for row, (name, colour) in enumerate(zip(runs, cycle(COLOURS), strict=False)):
        scores = tests[name]["scores"]
        axes.scatter(scores, row + np.linspace(-0.25, 0.25, len(scores)), s=12, color=colour, alpha=0.7)
        axes.vlines(tests[name]["mean"], row - 0.4, row + 0.4, color="black")
    axes.set_yticks(range(len(runs)), [labelled(name, run) for name, run in runs.items()])
    axes.set(xlabel="Score of each test episode on Gymnasium; the bar is the mean")
    if all(is_car_racing(run.config) for run in runs.values()):
        axes.axvline(SOLVED, **_SOLVED_LINE)
        legend_outside(figure)
    axes.invert_yaxis()
    tidy(axes)
    return figure


def worst_laps(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> Figure:
    """The paths of each run's lowest-scoring CarRacing test episodes."""
    figure = Figure((3 * WORST_LAPS, 2.9 * len(runs)), layout="constrained")
    rows = figure.subplots(len(runs), WORST_LAPS, squeeze=False)
    for (name, run), row in zip(runs.items(), rows, strict=True):
        is_coloured = run.config.env_kwargs.get("domain_randomize", False)  # which changes a seed's track
        for axes, lap in zip(row, tests[name]["worst"], strict=False):
            centre, path = load_track(lap["seed"], is_coloured).centre, np.array(lap["path"])
            axes.plot(*np.vstack([centre, centre[:1]]).T, color="0.82", linewidth=7)
            axes.plot(*path.T, color="tab:red", linewidth=1)
            axes.plot(*path[0], "o", color="black", markersize=4)
            axes.set_title(f"{labelled(name, run)}\ntrack {lap['seed']}: {lap['score']:.0f}", fontsize=9)
        for axes in row:
            axes.set_aspect("equal")
            axes.set_axis_off()
    return figure


def figure_4(runs: Mapping[str, Run], hours: Mapping[str, pd.Series]) -> Figure:
    """`hours` has the CPU hours of each generation, for the runs that were timed."""
    figure = Figure((11, 5), layout="constrained")
    panels = figure.subplots(1, 1 + bool(hours), sharey=True, squeeze=False)[0]
    for name, history, line in _lines(figure, runs):
        best = _around(history.best)
        for axes, x in zip(panels, (history.generation, hours.get(name)), strict=False):
            if x is not None:
                axes.plot(x, best.mean(), **line)
                axes.fill_between(x, best.min(), best.max(), color=line["color"], alpha=0.13, linewidth=0)
    for axes, label in zip(
        panels, ("Generation", "CPU hours, estimated from a few timed generations"), strict=False
    ):
        axes.set(xlabel=label, xlim=(0, None))
        _mark_solved(axes)
    panels[0].set_ylabel(f"Best candidate's score, {where_trained(*runs.values())}")
    return _finished(figure)


def search_course(runs: Mapping[str, Run]) -> Figure:
    """The readout on validation tracks, the average candidate, and the step size."""
    figure = Figure((12, 4.8), layout="constrained")
    validated, average, steps = figure.subplots(1, 3, sharex=True)
    average.sharey(validated)
    for name, history, line in _lines(figure, runs):
        scores = with_last_validation(runs[name]).validation.dropna()
        validated.plot(history.generation[scores.index], scores, marker=".", **line)
        average.plot(history.generation, _around(history["mean"]).mean(), **line)
        steps.plot(history.generation, history.sigma, **line)
    for axes, what in ((validated, "Validation score"), (average, "Average candidate's score")):
        axes.set(xlabel="Generation", ylabel=f"{what}, {where_trained(*runs.values())}")
        _mark_solved(axes)
    steps.set(xlabel="Generation", ylabel="Step size σ", ylim=(0, 1.05 * steps.dataLim.ymax))
    return _finished(figure)


def choices(table: pd.DataFrame) -> Figure:
    """For a `choices_table`. The first variant is the one that the others change."""
    means = table.groupby("variant", sort=False).validation.mean()
    figure = Figure((8, 1.2 + 0.28 * len(means)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(means.iloc[0], color="0.6", linewidth=1)
    axes.plot(means, means.index, "|", color="black", markersize=12, label="mean")
    axes.plot(table.validation, table.variant, "o", color=COLOURS[0], markersize=4, label="one seed")
    axes.set_xlabel("Validation score in the later half of the run")
    axes.invert_yaxis()
    tidy(axes)
    legend_outside(figure)
    return figure


def _lines(figure: Figure, runs: Mapping[str, Run]) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """A colour for each model and a dash for each search, or the next that the model has not used."""
    letters, key = search_letters(runs)
    figure.supxlabel(key, x=0.01, ha="left", fontsize=8)
    used: dict[str, set[int]] = defaultdict(set)
    for name, run in runs.items():
        dashes = used[run.config.model]
        dashes.add(dash := next(n for n in count(ord(letters[name]) - ord("A")) if n not in dashes))
        colour = COLOURS[list(used).index(run.config.model) % len(COLOURS)]
        line = {"color": colour, "ls": DASHES[dash % len(DASHES)], "lw": 1.3}
        yield name, run.history, line | {"label": f"{name}, search {letters[name]}"}


def _around(scores: pd.Series) -> Any:
    return scores.rolling(int(SMOOTHING * len(scores)) + 1, min_periods=1, center=True)


def _mark_solved(axes: Axes) -> None:
    axes.axhline(SOLVED, **_SOLVED_LINE)


def _finished(figure: Figure) -> Figure:
    figure.axes[0].xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    tidy(*figure.axes)
    legend_outside(figure)
    return figure
