"""Fitting an ELM of 1,000 tanh nodes to noisy maze images, against hpelm."""

from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec
from math import ceil

import numpy as np
import pandas as pd

from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.envs.maze.goal_maze import GoalMaze
from rcrc_keras.envs.maze.oracle import CLASSES, labelled_images
from rcrc_keras.models.helm.estimators import ELMClassifier
from rcrc_keras.seeds import stream

_OURS = "ELMClassifier"
_PEERS = {"hpelm": "double", "hpelm, single precision": "single"}

Scorer = Callable[[np.ndarray], np.ndarray]


def run(sizes: Sequence[tuple[int, int]] = ((3_600, 9), (60_000, 3)), nodes: int = 1000) -> pd.DataFrame:
    """`sizes` holds pairs of rows and timed rounds."""
    return pd.concat([_case(rows, rounds, nodes) for rows, rounds in sizes], ignore_index=True)


def _case(rows: int, rounds: int, nodes: int) -> pd.DataFrame:
    maze, rng = GoalMaze(), stream(0, "elm benchmark")
    x, y = labelled_images(maze, ceil(rows / maze.grid.size), rng)
    chosen = rng.permutation(len(x))[:rows]
    x, y = x[chosen], y[chosen]
    test, answers = labelled_images(maze, 100, rng)

    def fit_ours(seed: int) -> Scorer:
        return ELMClassifier(nodes, seed=seed).fit(x, y).network_

    def fit_hpelm(precision: str, _: int) -> Scorer:  # it takes no seed
        import hpelm

        model = hpelm.ELM(x.shape[1], len(CLASSES), precision=precision)
        model.add_neurons(nodes, "tanh")
        with redirect_stdout(None):  # in single precision it announces a fallback to SVD on every fit
            model.train(x, np.eye(len(CLASSES))[y], "c")
        return model.predict

    fits: dict[str, Callable[[int], Scorer]] = {_OURS: fit_ours}
    if find_spec("hpelm"):
        fits |= {name: partial(fit_hpelm, precision) for name, precision in _PEERS.items()}
    fitted: dict[str, list[Scorer]] = {name: [] for name in fits}

    def work(name: str) -> float:
        fitted[name].append(fits[name](len(fitted[name])))
        return rows

    rates = measure_rates({name: partial(work, name) for name in fits}, rounds)
    notes = {}
    for name, models in fitted.items():
        accuracy = [100 * np.mean(model(test).argmax(axis=1) == answers) for model in models]
        notes[name] = f"test accuracy {np.mean(accuracy):.2f} ± {np.std(accuracy, ddof=1):.2f}%"
    every = {name: rates.get(name) for name in (_OURS, *_PEERS)}
    return comparison(f"ELM fit, {rows:,} rows", every, "rows/s", _OURS, notes)
