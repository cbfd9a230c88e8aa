"""A worker's part of a policy-gradient generation: noisy episodes, step by step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Player, play
from rcrc_keras.models.small_products import Linear
from rcrc_keras.seeds import stream
from rcrc_keras.training.gradient.settings import GradientSettings

NOISE_BLOCK = 128  # steps


@dataclass(frozen=True)
class Experience:
    """A row for each step, episode after episode. Each ends with a row for its final observation."""

    features: np.ndarray
    noise: np.ndarray
    rewards: np.ndarray  # less the cost of droughts
    droughts: np.ndarray  # frames since the last positive reward
    is_final: np.ndarray

    @classmethod
    def join(cls, batches: Iterable[Experience]) -> Experience:
        return cls(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches), strict=True)))


class Shaping:
    """Rewards as the learner counts them, summed over the frames of each step."""

    def __init__(self, settings: GradientSettings, count: int) -> None:
        self._settings = settings
        self.droughts, self._earned = np.zeros((2, count))

    def frame(self, active: np.ndarray, rewards: np.ndarray) -> None:
        settings = self._settings
        if settings.watches_droughts:
            droughts = self.droughts[active] = (self.droughts[active] + 1) * (rewards <= 0)
            rewards = rewards - settings.drought_cost * (droughts >= settings.drought_frames)
            if settings.patience:  # a stalled episode would have gone on like this
                rewards = np.where(droughts >= settings.patience, rewards / (1 - settings.discount), rewards)
        self._earned[active] += rewards

    def collect(self) -> np.ndarray:
        earned, self._earned = self._earned, np.zeros_like(self._earned)
        return earned


def gather_experience(
    settings: GradientSettings,
    player: Player,
    readout: np.ndarray,
    sigmas: np.ndarray,
    seeds: Sequence[int],
    names: Sequence[str],
) -> tuple[Episodes, Experience]:
    """Each episode draws its noise from the stream of its name, so its batch plays no part."""
    randoms = [stream(settings.seed, "exploration", name) for name in names]
    shaping, logits_of = Shaping(settings, len(seeds)), Linear(readout)
    block, steps, rewards = np.zeros((NOISE_BLOCK, len(seeds), len(sigmas)), np.float32), [], []

    def policy(active: np.ndarray) -> np.ndarray:
        if len(steps) % NOISE_BLOCK == 0:
            for i in active.tolist():
                block[:, i] = randoms[i].standard_normal(block[:, i].shape)
        features, noise = stream_of(active), block[len(steps) % NOISE_BLOCK, active]
        steps.append((active, features, noise, shaping.droughts[active]))
        rewards.append(shaping.collect())
        return logits_of(features) + sigmas * noise

    with player.streaming(seeds) as stream_of:
        played = play(stream_of.arena, policy, player.environment.settings, settings.patience, shaping.frame)
        final = np.zeros((len(seeds), len(readout)), np.float32)  # of no value, after a terminal step
        if len(cut_short := np.flatnonzero(~played.terminal)):
            final[cut_short] = stream_of(cut_short)

    episode = np.concatenate([step[0] for step in steps])
    earned = np.concatenate(
        [r[step[0]] for step, r in zip(steps, [*rewards[1:], shaping.collect()], strict=True)]
    )
    steps.append((np.arange(len(seeds)), final, 0 * block[0], shaping.droughts))
    episodes, features, noise, droughts = map(np.concatenate, zip(*steps, strict=True))
    order = np.argsort(episodes, kind="stable")
    earned = np.pad(earned, (0, len(seeds)))
    return played, Experience(
        features[order], noise[order], earned[order], droughts[order], order >= len(episode)
    )
