"""Fitting an extractor's arrays once, for learners that do not fit them as they go."""

from collections.abc import Sequence

import numpy as np

from rcrc_keras.agents.rollout import Player, play
from rcrc_keras.models.extractors.extractor import Extractor
from rcrc_keras.seeds import stream


def fitted_to(extractor: Extractor, episodes: Sequence[tuple[np.ndarray, np.ndarray]]) -> Extractor:
    """Each episode is its observations' numbers and its logits, with a row for each step."""
    numbers, logits = (np.concatenate(column, dtype=np.float32) for column in zip(*episodes, strict=True))
    is_last = np.concatenate([np.arange(len(rows), 0, -1) == 1 for rows, _ in episodes])
    return extractor.refitted(numbers, logits, is_last)[0]


def fitted_at_random(player: Player, seeds: Sequence[int]) -> tuple[Extractor, int]:
    """Also returns the frames that were played."""
    random = stream(player.extractor.settings.seed, "fitting")
    steps: list[tuple[np.ndarray, ...]] = []

    def policy(active: np.ndarray) -> np.ndarray:
        numbers = player.extractor.numbers(
            features.arena.observe(active, player.extractor.settings.image_size)
        )
        steps.append((active, numbers, random.standard_normal((len(active), player.readout_shape[1]))))
        return steps[-1][2]

    with player.streaming(seeds) as features:
        played = play(features.arena, policy, player.environment.settings)
    which, numbers, logits = map(np.concatenate, zip(*steps, strict=True))
    episodes = [(numbers[which == i], logits[which == i]) for i in range(len(seeds))]
    return fitted_to(player.extractor, episodes), int(played.frames.sum())
