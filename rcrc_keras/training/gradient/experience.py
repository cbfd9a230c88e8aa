"""A worker's part of a policy-gradient generation: noisy episodes, step by step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Player, play
from rcrc_keras.models.small_products import Linear
from rcrc_keras.seeds import stream
from rcrc_keras.training.gradient.exploration import exploration_for
from rcrc_keras.training.gradient.settings import GradientSettings

NOISE_BLOCK = 128  # steps


@dataclass
class Experience:
    """A row for each step, episode after episode. Each ends with a row for its final observation."""

    features: np.ndarray
    numbers: np.ndarray  # the extractor's `numbers`, where they were asked for
    logits: np.ndarray  # with their noise
    droughts: np.ndarray  # frames since the last positive reward
    rewards: np.ndarray  # less the cost of droughts
    is_final: np.ndarray

    @classmethod
    def join(cls, batches: Sequence[Experience]) -> Experience:
        columns: Iterable[tuple] = zip(*(vars(batch).values() for batch in batches), strict=True)
        return cls(*map(np.concatenate, columns)) if len(batches) > 1 else batches[0]


class Shaping:
    """Each frame's rewards as the learner counts them."""

    def __init__(self, settings: GradientSettings, count: int) -> None:
        self._settings = settings
        self.droughts = np.zeros(count, np.float32)
        self.rewards: list[np.ndarray] = []
        self._gains, self.useful_frames = np.zeros(count), np.zeros(count, int)

    def frame(self, active: np.ndarray, rewards: np.ndarray) -> None:
        settings = self._settings
        if settings.enough_reward:
            self.useful_frames[active] += self._gains[active] < settings.enough_reward
            self._gains[active] += np.maximum(rewards, 0)
        if settings.watches_droughts:
            droughts = self.droughts[active] = (self.droughts[active] + 1) * (rewards <= 0)
            rewards = rewards - settings.drought_cost * (droughts >= settings.drought_frames)
            if settings.patience:  # a stalled episode would have gone on like this
                rewards = np.where(droughts >= settings.patience, rewards / (1 - settings.discount), rewards)
        self.rewards.append(rewards)


def gather_experience(
    settings: GradientSettings,
    player: Player,
    readout: np.ndarray,
    sigmas: np.ndarray,
    keeps_numbers: bool,
    seeds: Sequence[int],
    names: Sequence[str],
) -> tuple[Episodes, Experience]:
    """Each episode draws its noise from the stream of its name, so its batch plays no part."""
    environment, shaping, logits_of = player.environment, Shaping(settings, len(seeds)), Linear(readout)
    exploration = exploration_for(environment.interface.actions)
    randoms = [stream(settings.seed, "exploration", name) for name in names]
    noise: np.ndarray = np.zeros((NOISE_BLOCK, len(seeds), len(sigmas)), np.float32)
    steps: list[tuple[np.ndarray, ...]] = []

    def policy(active: np.ndarray) -> np.ndarray:
        if (moment := len(steps) % NOISE_BLOCK) == 0:
            for i in active.tolist():
                noise[:, i] = sigmas * exploration.noise(randoms[i], (NOISE_BLOCK, len(sigmas)))
        features = observer(active)
        logits = logits_of(features) + noise[moment][active]
        numbers = player.extractor.numbers(observer.inputs) if keeps_numbers else logits[:, :0]
        steps.append((active, features, numbers, logits, shaping.droughts[active]))
        return observer.acted(active, logits)

    with player.streaming(seeds) as observer:
        played = play(observer.arena, policy, environment.settings, settings.patience, shaping.frame)
        if len(cut_short := np.flatnonzero(~played.terminal)):
            policy(cut_short)
    skip = environment.settings.frame_skip
    seen = _by_episode(played, steps, shaping.rewards, skip)
    return (
        _shortened(played, seen, -(-shaping.useful_frames // skip))
        if settings.enough_reward
        else (played, seen)
    )


def _shortened(played: Episodes, seen: Experience, lengths: np.ndarray) -> tuple[Episodes, Experience]:
    """Each episode's experience as if a time limit had cut it after that many steps. Its score stays."""
    finals = np.flatnonzero(seen.is_final)
    starts = np.append(0, finals[:-1] + 1)
    ends = starts + lengths
    seen.is_final[ends], seen.rewards[ends] = True, 0
    rows = np.concatenate(list(map(np.arange, starts, ends + 1, strict=True)))
    played = replace(played, terminal=played.terminal & (ends == finals))
    return played, Experience(*(column[rows] for column in vars(seen).values()))


def _by_episode(
    played: Episodes, steps: list[tuple[np.ndarray, ...]], rewards: list[np.ndarray], skip: int
) -> Experience:
    """After a terminal step the final observation has no value, and its row repeats the one before."""
    lengths = -(-played.frames // skip)
    finals = np.cumsum(lengths + 1) - 1
    episodes, *columns = map(np.concatenate, zip(*steps, strict=True))
    order = np.argsort(episodes, kind="stable")
    is_final = np.zeros(finals[-1] + 1, bool)
    is_final[finals] = True
    is_seen = ~is_final
    is_seen[finals[~played.terminal]] = True
    order = order[np.cumsum(is_seen) - 1]
    frame, episode = np.nonzero(np.arange(len(rewards))[:, None] < played.frames)
    earned = np.bincount((finals - lengths)[episode] + frame // skip, np.concatenate(rewards), len(is_final))
    return Experience(*(column[order] for column in columns), earned, is_final)  # type: ignore[call-arg]
