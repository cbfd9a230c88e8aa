"""Regression statistics gathered while episodes are played, so that features need not be kept or sent."""

from collections.abc import Iterable

import numpy as np

from rcrc_keras.agents.rollout import Episodes
from rcrc_keras.models.ridge import NormalEquations

CHUNK_ROWS = 4096


class Tally:
    """Takes rows a few at a time, and multiplies them out in chunks large enough to be fast."""

    def __init__(self) -> None:
        self._total: NormalEquations | None = None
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
            self._total = self._total + chunk if self._total else chunk
            self._waiting, self._waiting_rows = [], 0
        assert self._total, "no rows were added"
        return self._total


def gathered(batches: Iterable[tuple[Episodes, NormalEquations]]) -> tuple[Episodes, NormalEquations]:
    """The results of all batches as one. Adding as they arrive keeps a single matrix in memory."""
    played, total = [], None
    for episodes, statistics in batches:
        played.append(episodes)
        total = total + statistics if total else statistics
    assert total, "there were no batches"
    return Episodes.join(played), total
