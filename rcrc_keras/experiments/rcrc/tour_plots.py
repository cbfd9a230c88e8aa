"""The RCRC paper's Figures 1 to 3, drawn from a real lap."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from rcrc_keras.envs.car_racing.tracks import load_track
from rcrc_keras.experiments.rcrc.tour import Lap
from rcrc_keras.figures import legend_outside, tidy

_ACTIONS = ("Steering", "Gas", "Brake")
_MAPS_SHOWN, _UNITS_SHOWN = 8, 128
_TANH = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1}


def scene(lap: Lap, step: int) -> Figure:
    """Figure 3: where the car is, what it sees and what it does."""
    figure = Figure((11, 3.6), layout="constrained")
    course, view, controls = figure.subplots(1, 3)
    centre = load_track(lap.track).centre
    course.plot(*np.vstack([centre, centre[:1]]).T, color="0.82", linewidth=7)
    course.plot(*lap.positions.T, color="tab:red", linewidth=1)
    course.plot(*lap.positions[step], "o", color="black")
    course.set(title=f"Track {lap.track}: {lap.score:.0f} in the simulator", aspect="equal")
    view.imshow(lap.pictures[step])
    view.set(title=f"Frame {lap.frames[step]}, as the agent sees it")
    for axes in (course, view):
        axes.set_axis_off()
    controls.bar_label(controls.bar(_ACTIONS, lap.actions[step]), fmt="%.2f")
    controls.axhline(0, color="black", linewidth=0.8)
    controls.set(title="Its action (steering right is positive)", ylim=(-1.15, 1.15))
    return figure


def layers(maps: Mapping[str, np.ndarray]) -> Figure:
    """Figure 2's visual part: the first maps of each convolution, then the dense layer."""
    heights = [1.6 if values.ndim == 3 else 1.4 for values in maps.values()]
    figure = Figure((11, sum(heights)), layout="constrained")
    rows = figure.subfigures(len(maps), squeeze=False, height_ratios=heights)[:, 0]
    for row, (name, values) in zip(rows, maps.items(), strict=True):
        row.suptitle(f"{name}: {' × '.join(map(str, values.shape))}", fontsize=10)
        if values.ndim == 1:
            axes = row.subplots()
            axes.vlines(np.arange(len(values)), 0, values, linewidth=1)
            axes.set(xlim=(-1, len(values)), ylim=(-1, 1))
            continue
        for axes, channel in zip(row.subplots(1, _MAPS_SHOWN), values.transpose(2, 0, 1), strict=False):
            axes.imshow(channel, **_TANH)
        for axes in row.axes:
            axes.set_axis_off()
    return figure


def reservoir(lap: Lap) -> Figure:
    """Figure 1: the input, the states that it drives, and the output that is read from both."""
    figure = Figure((11, 7), layout="constrained")
    inputs, states, outputs = figure.subplots(3, sharex=True)
    panels = ((inputs, lap.visual, "Visual feature"), (states, lap.states, "Reservoir unit"))
    for axes, values, name in panels:
        shown = (values - values.mean(axis=0))[:, :_UNITS_SHOWN].T
        limit, extent = np.quantile(np.abs(shown), 0.98), (0, lap.frames[-1], len(shown), 0)
        image = axes.imshow(shown, "RdBu_r", aspect="auto", vmin=-limit, vmax=limit, extent=extent)
        figure.colorbar(image, label="Value less its mean", pad=0.01)
        axes.set(ylabel=f"{name} ({len(shown)} of {values.shape[1]})")
    outputs.plot(lap.frames, lap.actions, label=_ACTIONS, linewidth=1)
    outputs.set(xlabel="Frame (50 a second)", ylabel="Action", ylim=(-1.05, 1.05))
    legend_outside(figure, "outside lower center", ncols=3)
    return figure


def forgetting(distances: pd.DataFrame, leak_rate: float) -> Figure:
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    label = "The reservoir: mean and range over the wipes"
    sns.lineplot(distances, x="steps", y="distance", errorbar=("pi", 100), label=label, ax=axes)
    steps = distances.steps.unique()
    axes.plot(steps, (1 - leak_rate) ** steps, "--", color="0.4", label="Its leak alone, with no recurrence")
    axes.set(xlabel="Steps since the wipe", ylabel="Distance from the unwiped state")
    axes.set(yscale="log", ylim=(1e-5, 1.5))
    tidy(axes)
    legend_outside(figure, "outside lower center")
    return figure
