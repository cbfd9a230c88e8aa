"""Regression sums gathered while episodes are played, so that features need not be kept or sent."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from rcrc_keras.agents.rollout import Episodes
from rcrc_keras.config import Config
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.training.gradient.experience import Experience
from rcrc_keras.training.learner import State

CHUNK_ROWS = 4096
Sums = TypeVar("Sums", NormalEquations, Experience)


class Tally:
    """Takes rows a few at a time, and multiplies them out in chunks large enough to be fast."""

    def __init__(self) -> None:
        self._sums: NormalEquations | None = None
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._waiting_rows = 0

    def add(self, features: np.ndarray, targets: np.ndarray) -> None:
        self._waiting.append((features, targets))
        self._waiting_rows += len(features)
        if self._waiting_rows >= CHUNK_ROWS:
            self.total()

    def total(self) -> NormalEquations:
        if self._waiting:
            chunk = NormalEquations.of(*map(np.concatenate, zip(*self._waiting, strict=True)))
            self._sums = self._sums + chunk if self._sums else chunk
            self._waiting, self._waiting_rows = [], 0
        assert self._sums, "no rows were added"
        return self._sums


def gathered(batches: Iterable[tuple[Episodes, Sums]]) -> tuple[Episodes, Sums]:
    """The results of all batches as one. Adding as they arrive keeps a single matrix in memory."""
    played, total = [], None
    for episodes, sums in batches:
        played.append(episodes)
        total = total + sums if total else sums
    assert total, "there were no batches"
    return Episodes.join(played), total


def fit_logits(sums: NormalEquations, config: Config) -> np.ndarray:
    return sums.solve(config.ridge * sums.count).astype(np.float32)


def empty_sums(inputs: int, outputs: int) -> NormalEquations:
    return NormalEquations(np.zeros((inputs, inputs)), np.zeros((inputs, outputs)), 0)


def sums_state(sums: NormalEquations) -> State:
    return {"gram": sums.gram, "cross": sums.cross, "count": np.array(sums.count)}


def sums_from(state: State) -> NormalEquations:
    return NormalEquations(state["gram"], state["cross"], state["count"].item())
