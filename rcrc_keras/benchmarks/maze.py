"""The time of the whole learning loop, and of the H-ELM's encoder against backpropagation."""

import pandas as pd

from rcrc_keras.benchmarks.timing import comparison
from rcrc_keras.experiments.helm.learning import learning_scores
from rcrc_keras.experiments.helm.paper import EPISODES, HELM_SECONDS, IMAGES_PER_CELL
from rcrc_keras.experiments.helm.speed import OURS, speed_scores

_LOOP, _PAPER = "learn_maze", "the paper"


def run(seeds: int = 7, per_cell: int = IMAGES_PER_CELL, max_epochs: int = 10) -> pd.DataFrame:
    return pd.concat([_loop(seeds), _encoders(seeds, per_cell, max_epochs)], ignore_index=True)


def _loop(seeds: int) -> pd.DataFrame:
    scores, _ = learning_scores(range(seeds))
    seconds, quoted = scores["seconds"], EPISODES * HELM_SECONDS
    notes = {
        _LOOP: f"median {seconds.median():.2f} s, longest {seconds.max():.2f} s; "
        f"optimal actions at least {scores['optimal'].fillna(0).min():.2f}%",
        _PAPER: f"quoted: {quoted} s, in MATLAB on other hardware",
    }
    rates = {_LOOP: 1 / seconds.median(), _PAPER: 1 / quoted}
    return comparison("Maze learning loop", rates, "runs/s", _LOOP, notes)


def _encoders(seeds: int, per_cell: int, max_epochs: int) -> pd.DataFrame:
    rates, notes = {}, {}
    for method, runs in speed_scores(range(seeds), per_cell, 1000, max_epochs).groupby("method", sort=False):
        rates[method] = 1 / runs["seconds"].median()
        notes[method] = (
            f"test accuracy {runs['accuracy'].mean():.2f}%; "
            f"equal to ours on validation for {runs['equal'].sum()} of {seeds} seeds"
        )
    return comparison("Encoder fit, 900-400-100", rates, "fits/s", OURS, notes)
