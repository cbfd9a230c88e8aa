"""A sweep's learning curves."""

import textwrap

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from rcrc_keras.figures import tidy
from rcrc_keras.scores import interval95

MAX_CURVES = 10
_SCORES = {"mean": "Training score, with noise", "validation": "Validation score"}


def curves_with_bands(results: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """Each combination's mean over its seeds, with the 95% interval of that mean."""
    shown = summary.nlargest(MAX_CURVES, "validation").sort_index()
    scores = [score for score in _SCORES if results[score].notna().any()]
    figure = Figure((11, 1 + 3 * len(scores)), layout="constrained")
    panels = figure.subplots(len(scores), 2, sharex="col", sharey="row", squeeze=False)
    handles = []
    for row, colour in zip(shown.to_dict("records"), sns.color_palette(n_colors=len(shown)), strict=True):
        own = results[results.combination == row["combination"]]
        table = own.pivot(index="generation", columns="seed", values=["frames", *scores])
        for score, pair in zip(scores, panels, strict=True):
            values = table[score].dropna()
            marker = "o" if score == "validation" or len(values) == 1 else ""
            frames = table["frames"].loc[values.index].mean(axis=1)
            for axes, x in zip(pair, (values.index, frames), strict=True):
                axes.plot(x, values.mean(axis=1), color=colour, marker=marker, markersize=3)
                axes.fill_between(x, *interval95(values), color=colour, alpha=0.15, linewidth=0)
        name = textwrap.fill(row["combination"] + " (with a teacher)" * row["uses_teacher"], 40)
        handles.append(Line2D([], [], color=colour, label=name))

    for score, pair in zip(scores, panels, strict=True):
        pair[0].set_ylabel(_SCORES[score])
    tidy(*panels.flat)
    by_generation, by_frames = panels[-1]
    by_generation.set_xlabel("Generation")
    by_generation.xaxis.set_major_locator(MaxNLocator(integer=True))
    by_frames.set_xlabel("Training frames, mean over the seeds")
    by_frames.xaxis.set_major_formatter(EngFormatter(sep=""))
    title = f"The best {len(shown)} of {len(summary)}" if len(shown) < len(summary) else None
    legend = figure.legend(
        handles=handles, loc="outside right center", title=title, fontsize=9, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    seeds = shown.seeds.iloc[0]
    caption = f"Means of {seeds} seeds, with their 95% confidence intervals" if seeds > 1 else "One seed"
    figure.suptitle(caption, fontsize=10)
    return figure
