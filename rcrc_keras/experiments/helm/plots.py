"""The H-ELM paper's Figures 2 to 5, and the figures of our additions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rcrc_keras.envs.maze.goal_maze import CELL_PIXELS, MOVES, GoalMaze
from rcrc_keras.figures import COLOURS, band, legend_outside, tidy
from rcrc_keras.seeds import stream
from rcrc_keras.training.q_learning.learner import MazePolicy

_SIZE, _WITH_LEGEND = (6.4, 3.8), (8.4, 3.8)


def observations(maze: GoalMaze, policy: MazePolicy) -> Figure:
    """Figure 2: the agent on every cell, clean and noisy, and the policy's action for each noisy image."""
    rows, columns = maze.grid.shape
    cells = np.array(list(np.ndindex(rows, columns)))
    noisy = maze.images(cells, stream(0, "figure"))
    figure = Figure((13, 4.6), layout="constrained")
    clean_axes, noisy_axes, policy_axes = figure.subplots(1, 3)
    for axes, images, title in ((clean_axes, maze.images(cells), "Clean"), (noisy_axes, noisy, "Noisy")):
        framed = np.pad(images, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
        axes.imshow(np.block([list(row) for row in np.split(framed, rows)]), cmap="gray", vmin=0, vmax=1)
        axes.set(title=f"{title}: the agent on each of {len(cells)} cells", facecolor="tab:blue")
    policy_axes.imshow(maze.background, cmap="gray", vmin=0, vmax=1)
    actions = policy.predict(noisy[np.ravel_multi_index(tuple(maze.free_cells.T), (rows, columns))])
    down, right = np.array(MOVES)[actions].T
    y, x = (maze.free_cells.T + 0.5) * CELL_PIXELS - 0.5
    policy_axes.quiver(x, y, right, -down, color="tab:red", pivot="middle", scale=2 * columns)
    policy_axes.set(title="Learned actions (the goal is grey)")
    for axes in figure.axes:
        axes.set(xticks=[], yticks=[])
    return figure


def confusion(counts: pd.DataFrame) -> Figure:
    """Figure 3."""
    figure = Figure((5, 4.4), layout="constrained")
    axes = sns.heatmap(counts, annot=True, fmt="d", cmap="Blues", cbar=False, ax=figure.subplots())
    axes.set(title=f"{np.trace(counts):,} of {counts.to_numpy().sum():,} test images right")
    return figure


def value_curves(policies: Mapping[int, MazePolicy], true_mean: float) -> Figure:
    """Figure 4. Every round starts again from Q = 0, on more data."""
    history = pd.concat([policy.history.assign(seed=seed) for seed, policy in policies.items()])
    figure = Figure(_WITH_LEGEND, layout="constrained")
    axes = figure.subplots()
    axes.axhline(true_mean, color="black", linestyle=":", label="true mean over floor cells")
    for ((number, steps), rows), colour in zip(history.groupby(["round", "steps"]), COLOURS, strict=False):
        curves = [(own["sweep"], own["mean_value"]) for _, own in rows.groupby("seed")]
        band(axes, curves, color=colour, label=f"round {number} ({steps:,} steps)")
    axes.set(xlabel="Sweep of Q-iteration", ylabel="Mean predicted value of the visited states", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _banded(figure)


def eigenvalues(values: np.ndarray, shown: int = 100) -> Figure:
    """Figure 5."""
    figure = Figure(_SIZE, layout="constrained")
    axes = figure.subplots()
    axes.plot(np.arange(1, shown + 1), values[:shown], marker=".")
    axes.set(xlabel=f"Principal component (the first {shown} of {len(values)})", ylabel="Eigenvalue")
    axes.set_ylim(bottom=0)
    tidy(axes)
    return figure


def few_features(scores: pd.DataFrame, quoted: Mapping[int, float]) -> Figure:
    """`quoted` is the paper's H-ELM accuracy by number of features."""
    figure = Figure(_WITH_LEGEND, layout="constrained")
    axes = figure.subplots()
    lines = {"hue": "encoder", "style": "classifier", "marker": "o", "errorbar": ("pi", 100)}
    sns.lineplot(scores, x="features", y="accuracy", ax=axes, palette=list(COLOURS[:2]), **lines)
    sizes = [size for size in quoted if size in set(scores["features"])]
    axes.plot(sizes, [quoted[size] for size in sizes], "kx", label="H-ELM (quoted)")
    axes.set(xlabel="Features", ylabel="Test accuracy (%)", xticks=sorted(set(scores["features"])))
    return _banded(figure)


def noisy_classification(scores: pd.DataFrame) -> Figure:
    figure = Figure(_WITH_LEGEND, layout="constrained")
    axes = figure.subplots()
    for (name, rows), colour in zip(scores.groupby("encoder", sort=False), COLOURS, strict=False):
        curves = [(own.noise, own.accuracy) for _, own in rows.sort_values("noise").groupby("seed")]
        band(axes, curves, color=colour, label=name, marker="o")
    axes.set(xlabel="Noise variance", ylabel="Test accuracy (%)")
    return _banded(figure)


def robustness(noise: pd.DataFrame, size: pd.DataFrame) -> Figure:
    """A dot for each run that gave a policy. The labels count them."""
    figure = Figure((11, 3.8), layout="constrained")
    panels = ((noise, "noise", "Noise variance"), (size, "side", "Side of a random maze"))
    for axes, (scores, by, label) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        levels = scores.groupby(by)["optimal"]
        for place, (_, optimal) in enumerate(levels):
            axes.plot(place + np.linspace(-0.25, 0.25, len(optimal) + 2)[1:-1], optimal, "C0.")
        axes.set_xticks(range(len(levels)), [f"{at:g}\n{runs.count()}/{len(runs)}" for at, runs in levels])
        axes.set(xlabel=f"{label}, and runs that converged", xlim=(-0.5, len(levels) - 0.5))
    lowest = pd.concat([noise, size])["optimal"].min()
    figure.axes[0].set(ylabel="Optimal actions (%)", ylim=(np.fmin(lowest - 0.1, 99), 100.1))
    tidy(*figure.axes)
    return figure


def _banded(figure: Figure) -> Figure:
    figure.axes[0].set_title("Lines are means, and bands the range over seeds", fontsize=10)
    tidy(*figure.axes)
    legend_outside(figure)
    return figure
