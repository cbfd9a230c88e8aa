"""Learning curves beside a random policy."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rcrc_keras.experiments.beyond.environments import Outcome

COLUMNS = 2


def against_random(outcomes: Mapping[str, Outcome]) -> Figure:
    rows = max(-(-len(outcomes) // COLUMNS), 1)
    figure = Figure((5 * COLUMNS, 3 * rows + 0.4), layout="constrained")
    for number, (name, (run, scores, random)) in enumerate(outcomes.items(), 1):
        axes, history = figure.add_subplot(rows, COLUMNS, number), run.history
        axes.plot(history.frames, history["mean"], alpha=0.5, linewidth=1, label="Training, with noise")
        axes.plot(history.frames, history.validation, "o", color="C0", markersize=4, label="Validation")
        axes.axhline(scores.mean(), color="C1", label="Test: the chosen agent")
        axes.axhline(random.mean(), color="0.3", linestyle="--", label="Test: a random policy")
        axes.set(title=name, xlabel="Training frames", ylabel="Mean score", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.grid(alpha=0.3)
        if number == 1:
            figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
