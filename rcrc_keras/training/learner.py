"""What the training loop needs from a way of finding the readout."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rcrc_keras.agents.rollout import Player
from rcrc_keras.settings.groups import Group
from rcrc_keras.workers import Workers, split

type State = dict[str, np.ndarray]
# A generation's `frames` and `episodes`, its `best`, `mean` and `worst` score, and any other columns.
type Row = dict[str, float]


class Learner[S: Group](ABC):
    """The randomness of a generation comes from its number, so `state` need not hold any generator.

    A learner that fits the extractor's arrays replaces `player`, and the loop stores them.
    """

    def __init__(self, settings: S, player: Player, batch_size: int) -> None:
        """Also the check that it can learn for this player."""
        self.settings, self.player, self.batch_size = settings, player, batch_size

    def start_from(self, readout: np.ndarray) -> None:
        """Before anything is learned. By default the search goes on as ever, for a change to `readout`."""
        self.player = replace(self.player, offset=(readout - self.readout()).astype(np.float32))

    def prepare(self, workers: Workers, progress: bool) -> Iterator[None]:
        """Whatever is left of the work before generation 1, pausing where a checkpoint is worth saving."""
        return iter(())

    @abstractmethod
    def advance(self, number: int, workers: Workers) -> Row:
        """Play whatever it likes, and learn from it."""

    @abstractmethod
    def readout(self) -> np.ndarray:
        """The best guess so far."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def batches(self, count: int, workers: Workers) -> list[np.ndarray]:
        """Enough to fill the workers, for jobs in which an episode does not depend on its batch."""
        return split(count, self.batch_size, workers.count if self.player.extractor.is_rowwise else 2)


def under(prefix: str, state: State) -> State:
    return {f"{prefix}.{key}": value for key, value in state.items()}


def within(prefix: str, state: State) -> State:
    return {key.partition(".")[2]: value for key, value in state.items() if key.startswith(f"{prefix}.")}
