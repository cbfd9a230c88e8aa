"""The one loop that plays episodes, for training, validation, evaluation and recording."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.envs.arena import Arena, training_arena
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError

if TYPE_CHECKING:
    from rcrc_keras.models.extractors.random_network.extractor import Extractor, Look

# Given the indices of the running episodes, a policy returns their logits.
Policy = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Episodes:
    """One entry for each episode."""

    scores: np.ndarray
    frames: np.ndarray
    terminal: np.ndarray  # ended with nothing left to gain, rather than being cut short

    @classmethod
    def join(cls, batches: Iterable[Episodes]) -> Episodes:
        columns = zip(*((batch.scores, batch.frames, batch.terminal) for batch in batches), strict=True)
        return cls(*map(np.concatenate, columns))


def play(
    arena: Arena,
    policy: Policy,
    config: Config,
    patience: int | None = None,
    on_frame: Callable[[np.ndarray, np.ndarray], None] | None = None,
) -> Episodes:
    """Play every episode of `arena` to its end, as one batch that shrinks as they finish.

    An episode that goes `patience` frames with no positive reward is stopped, and is charged for its
    remaining frames at its last frame's rate. `on_frame` sees the running episodes and their rewards.
    """
    count = len(arena)
    episodes = Episodes(np.zeros(count), np.zeros(count, int), np.zeros(count, bool))
    last_rewarded = np.zeros(count, int)
    active = np.arange(count)
    for frame in range(1, config.max_steps + 1):
        if (frame - 1) % config.frame_skip == 0:
            actions = arena.interface.actions.squash(policy(active))
        rewards, over, terminal = arena.step(active, actions)
        if on_frame:
            on_frame(active, rewards)
        if patience:
            last_rewarded[active[rewards > 0]] = frame
            stalled = (frame - last_rewarded[active] >= patience) & ~over
            rewards = rewards * (1 + stalled * (config.max_steps - frame))
            over, terminal = over | stalled, terminal | stalled
        episodes.scores[active] += rewards
        episodes.frames[active] = frame
        if over.any():
            episodes.terminal[active] = terminal
            active, actions = active[~over], actions[~over]
            if not len(active):
                break
    return episodes


class Senses:
    """The features of the running episodes of an arena. Each call moves their reservoirs on a step."""

    def __init__(self, arena: Arena, config: Config) -> None:
        self._arena = arena
        self._extractor = extractor_for(config, arena.interface)
        self._states = self._extractor.initial_states(len(arena))
        self._last: Look | None = None

    def __call__(self, active: np.ndarray) -> np.ndarray:
        observations = self._arena.observe(active)
        last = self._last if self._last and len(self._last[0]) == len(active) else None
        features, self._states[active] = self._extractor(observations, self._states[active], last)
        self._last = observations, features.copy()
        return features


def readout_policy(arena: Arena, config: Config, readouts: np.ndarray) -> Policy:
    """`readouts` is (features, logits), or one such matrix for each episode."""
    senses, readouts = Senses(arena, config), readouts.astype(np.float32)
    if readouts.ndim == 2:
        return lambda active: senses(active) @ readouts
    return lambda active: (senses(active)[:, None] @ readouts[active])[:, 0]


def score_readouts(config: Config, readouts: np.ndarray, seeds: Sequence[int], patient: bool) -> Episodes:
    with closing(training_arena(config, seeds)) as arena:
        return play(
            arena, readout_policy(arena, config, readouts), config, None if patient else config.patience
        )


@lru_cache(maxsize=2)
def _extractor(settings: str, interface: Interface) -> Extractor:
    from rcrc_keras.models.extractors.random_network.extractor import Extractor

    return Extractor(Config.model_validate_json(settings), interface)


def extractor_for(config: Config, interface: Interface) -> Extractor:
    """Rebuilt from the seed once in each process, so that the fixed weights never travel."""
    return _extractor(config.model_dump_json(), interface)


def fingerprint(config: Config, interface: Interface) -> list[float]:
    return extractor_for(config, interface).fingerprint


def check_fingerprint(config: Config, interface: Interface, expected: Sequence[float]) -> None:
    found = fingerprint(config, interface)
    if len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-5, atol=1e-3):
        raise InputError(
            "The fixed weights rebuilt from the seed do not match the fingerprint that the readout was "
            "trained with: the settings were altered, or this installation draws other random numbers."
        )
