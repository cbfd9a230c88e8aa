"""The three experiments that the papers leave as future work."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rcrc_keras.figures import COLOURS, legend_outside, tidy

_SIZE = (8.4, 4)


def _bars_and_seeds(table: pd.DataFrame, x: str, y: str, hue: str) -> tuple[Figure, Axes]:
    figure = Figure(_SIZE, layout="constrained")
    axes = figure.subplots()
    sns.barplot(table, x=x, y=y, hue=hue, errorbar=None, palette="pastel", ax=axes)
    dark = ["0.15"] * table[hue].nunique()
    sns.stripplot(table, x=x, y=y, hue=hue, dodge=True, jitter=False, palette=dark, legend=False, ax=axes)
    axes.set_title("Bars are means, and dots are seeds", fontsize=10)
    tidy(axes)
    return figure, axes


def side_by_side(scores: pd.DataFrame) -> Figure:
    layout = (scores.extractors > 1).map({False: "One wide extractor", True: "Several narrow ones"})
    figure, axes = _bars_and_seeds(scores.assign(layout=layout), "total_features", "simulator_mean", "layout")
    axes.set(xlabel="Visual features in all", ylabel="Simulator score on validation tracks")
    legend_outside(figure)
    return figure


def prediction(errors: pd.DataFrame) -> Figure:
    figure = Figure(_SIZE, layout="constrained")
    axes = figure.subplots()
    lines = {
        "hue": "predictor",
        "palette": list(COLOURS[: errors.predictor.nunique()]),
        "errorbar": ("pi", 100),
    }
    sns.lineplot(errors, x="steps", y="relative_error", ax=axes, **lines)
    axes.set(xlabel="Steps ahead", ylabel="Squared error, relative to the mean's", ylim=(0, None))
    axes.set_title("Lines are means, and bands the range over seeds", fontsize=10)
    tidy(axes)
    legend_outside(figure)
    return figure


def maze_returns(scores: pd.DataFrame) -> Figure:
    learners = scores[scores.policy != "random"]
    frames = "noise " + learners.noise.astype(str) + "\ndropout " + learners.dropout.astype(str)
    figure, axes = _bars_and_seeds(learners.assign(frames=frames), "frames", "discounted_return", "policy")
    axes.axhline(scores.optimum.iloc[0], color="0.3", linestyle="--", label="value iteration")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xlabel="", ylabel="Discounted return")
    legend_outside(figure)
    return figure
