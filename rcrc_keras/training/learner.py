"""What the training loop needs from a way of finding the readout."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rcrc_keras.agents.rollout import Episodes
from rcrc_keras.config import Config
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.workers.dask_workers import Workers

State = dict[str, np.ndarray]


@dataclass(frozen=True)
class Generation:
    played: Episodes  # in the order of the seeds
    sigma: float
    extra_frames: int = 0  # played in preparation


class Search(ABC):
    """The randomness of a generation comes from its number, so `state` need not hold any generator."""

    def __init__(self, config: Config, interface: Interface) -> None:
        self.config = config
        self.shape = interface.readout_shape(config)

    def prepare(self, workers: Workers, progress: bool) -> Iterator[None]:
        """Whatever is left of the work before generation 1, pausing where a checkpoint is worth saving."""
        return iter(())

    @abstractmethod
    def advance(self, number: int, seeds: np.ndarray, workers: Workers) -> Generation:
        """Play one episode for each seed, and learn from them."""

    @abstractmethod
    def readout(self) -> np.ndarray:
        """The best guess so far."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...


def under(prefix: str, state: State) -> State:
    return {f"{prefix}.{key}": value for key, value in state.items()}


def within(prefix: str, state: State) -> State:
    return {key.partition(".")[2]: value for key, value in state.items() if key.startswith(f"{prefix}.")}
