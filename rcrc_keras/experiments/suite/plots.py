"""Validation scores against time, ours beside the peers'."""

import json
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from rcrc_keras.training.runs import Run

_COLUMNS = 4
_PEER_STYLES = {"stable_baselines3": ("C3", "Stable-Baselines3"), "sbx": ("C4", "SBX")}


def curves(rows: pd.DataFrame, out: str | Path) -> Figure:
    """A panel for each task, with a line for each of our seeds."""
    tasks = rows.groupby("task", sort=False)
    lines = -(-len(tasks) // _COLUMNS)
    figure = Figure(figsize=(13, 2.5 * lines + 0.6), layout="constrained")
    for number, (task, own) in enumerate(tasks, 1):
        axes = figure.add_subplot(
            lines, _COLUMNS, number, title=task, xscale="log", xlim=(0.1, max(300, own.seconds.max()))
        )
        for row in own.to_dict("records"):
            folder = Path(out, row["folder"])
            history = Run(folder).history.dropna(subset="validation")
            history["seconds"] *= row["cpu_share"]
            colour, label = (
                ("C0", "Ours, the default") if row["preset"] == "evolve" else ("C2", "Ours, tuned")
            )
            axes.plot(
                history.seconds,
                history.validation,
                ".-",
                color=colour,
                label=label,
                linewidth=1,
                markersize=3,
            )
            for library, (colour, label) in _PEER_STYLES.items():
                if pd.notna(row.get(f"{library}_seconds")):
                    curve = pd.DataFrame(json.loads((folder / f"{library}.json").read_bytes())["curve"])
                    axes.plot(curve.seconds, curve.validation, ".-", markersize=3, color=colour, label=label)
        if pd.notna(quoted := own.quoted.iloc[0]):
            axes.axhline(quoted, color="0.4", linestyle="--", linewidth=1, label="The Zoo's score, quoted")
        # A first policy can be so bad that it would flatten the rest.
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, own.random.min() - 0.2 * (high - own.random.min())), high)
    handles = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(handles=handles.values(), loc="outside upper center", ncols=len(handles), frameon=False)
    figure.supxlabel("CPU seconds of training")
    figure.supylabel("Validation score")
    return figure
