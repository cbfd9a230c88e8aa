"""The one loop that plays episodes, for training, validation, evaluation and recording."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from rcrc_keras.envs.environment import Environment
from rcrc_keras.envs.spaces.interface import Inputs
from rcrc_keras.envs.task import Arena, Policy
from rcrc_keras.models.extractors.extractor import Call, Extractor
from rcrc_keras.models.small_products import Linear
from rcrc_keras.settings.groups import EnvSettings


@dataclass(frozen=True)
class Episodes:
    """One entry for each episode."""

    scores: np.ndarray
    frames: np.ndarray
    over: np.ndarray  # ended before `max_steps` stopped it
    terminal: np.ndarray  # ended with nothing left to gain, rather than being cut short

    @classmethod
    def join(cls, batches: Iterable[Episodes]) -> Episodes:
        return cls(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches), strict=True)))


def play(
    arena: Arena,
    policy: Policy,
    settings: EnvSettings,
    patience: int | None = None,
    on_frame: Callable[[np.ndarray, np.ndarray], None] | None = None,
) -> Episodes:
    """Play every episode of `arena` to its end, as one batch that shrinks as they finish.

    An episode that goes `patience` frames with no positive reward is stopped, and is charged for its
    remaining frames at its last frame's rate. `on_frame` sees the running episodes and their rewards.
    """
    count, squash = len(arena), arena.interface.actions.squash
    episodes = Episodes(np.zeros(count), np.full(count, settings.max_steps), *np.zeros((2, count), bool))
    last_rewarded, active = np.zeros(count, int), np.arange(count)
    for frame in range(1, settings.max_steps + 1):
        if (frame - 1) % settings.frame_skip == 0:
            actions = squash(policy(active))
        rewards, over, terminal = arena.step(active, actions)
        if on_frame:
            on_frame(active, rewards)
        if patience:
            last_rewarded[active[rewards > 0]] = frame
            stalled = (frame - last_rewarded[active] >= patience) & ~over
            rewards = rewards * (1 + stalled * (settings.max_steps - frame))
            over, terminal = over | stalled, terminal | stalled
        episodes.scores[active] += rewards
        if over.any():
            ended = active[over]
            episodes.frames[ended], episodes.over[ended], episodes.terminal[ended] = (
                frame,
                True,
                terminal[over],
            )
            active, actions = active[~over], actions[~over]
            if not len(active):
                break
    return episodes


class FeatureStream:
    """The features of the running episodes of an arena. Follow each call with `acted`."""

    def __init__(self, arena: Arena, extractor: Extractor) -> None:
        self.arena, self._extractor = arena, extractor
        self._states = extractor.initial_states(len(arena))
        self._last: Call | None = None

    @property
    def inputs(self) -> Inputs:
        """What the last call saw."""
        return self._last[0] if self._last else []

    def __call__(self, active: np.ndarray) -> np.ndarray:
        inputs = self.arena.observe(active, self._extractor.settings.image_size)
        last = self._last if self._last and len(self._last[1]) == len(active) else None
        features, self._pending = self._extractor(inputs, self._states[active], last)
        self._last = inputs, features
        return features

    def acted(self, active: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Move the states on a step, and pass on the logits that are about to be played."""
        self._states[active] = self._extractor.after(self._pending, logits)
        return logits

    def policy(self, readouts: np.ndarray, which: np.ndarray | None = None) -> Policy:
        """`readouts` is one matrix, or several, of which `which` picks each episode's."""
        if which is None:
            readout = Linear(readouts)
            return lambda active: self.acted(active, readout(self(active)))
        return lambda active: self.acted(active, (self(active)[:, None] @ readouts[which[active]])[:, 0])


@dataclass(frozen=True)
class Player:
    """All that a worker needs, apart from a readout, to play episodes."""

    environment: Environment
    extractor: Extractor
    fingerprint: Sequence[float]
    offset: np.ndarray | None = None  # added to each readout that `score` plays

    @property
    def readout_shape(self) -> tuple[int, int]:
        return self.extractor.size, self.environment.interface.actions.logits

    @contextmanager
    def streaming(self, seeds: Sequence[int], render: bool = False) -> Iterator[FeatureStream]:
        self.extractor.check(self.fingerprint)
        with closing(self.environment.arena(seeds, render)) as arena:
            yield FeatureStream(arena, self.extractor)

    def shifted(self, readouts: np.ndarray) -> np.ndarray:
        return readouts if self.offset is None else readouts + self.offset

    def score(
        self,
        seeds: Sequence[int],
        readouts: np.ndarray,
        which: np.ndarray | None = None,
        patience: int | None = None,
    ) -> Episodes:
        with self.streaming(seeds) as features:
            readouts = self.shifted(readouts)
            return play(features.arena, features.policy(readouts, which), self.environment.settings, patience)
