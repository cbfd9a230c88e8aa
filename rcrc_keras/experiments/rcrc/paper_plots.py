"""The course of CMA-ES runs, as in the RCRC paper's Figure 4."""

from collections.abc import Mapping

import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rcrc_keras.experiments.rcrc.driving_plots import validation_of
from rcrc_keras.experiments.rcrc.paper import SOLVED, where_trained
from rcrc_keras.training.runs import Run

SMOOTHING = 0.025  # of the run's length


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
        average = (
            history["mean"].rolling(int(SMOOTHING * len(history)) + 1, min_periods=1, center=True).mean()
        )
        scores.plot(history.generation, average, color=colour, label=name)
        scores.plot(history.generation, validation_of(run), "o", color=colour, markersize=3)
        steps.plot(history.generation, history.sigma, color=colour)
    scores.set(xlabel="Generation", ylabel=f"Score {where_trained(*runs.values())}")
    scores.set_title("Lines: the average candidate, smoothed. Dots: validation of their mean.", fontsize=10)
    steps.set(xlabel="Generation", ylabel="Step size σ", yscale="log")
    steps.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in (scores, steps):
        axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    return figure
