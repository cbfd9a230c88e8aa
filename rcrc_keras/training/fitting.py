"""What an extractor takes from random play, before a learner begins."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from rcrc_keras.agents.rollout import Player, play
from rcrc_keras.envs.environment import Environment
from rcrc_keras.models.extractors.extractor import Extractor
from rcrc_keras.seeds import stream, training_seeds
from rcrc_keras.settings.groups import ExtractorSettings

TYPICAL_EPISODES, TYPICAL_FRAMES = 8, 150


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


def typical_pictures(
    environment: Environment, settings: ExtractorSettings, batch_size: int
) -> list[np.ndarray]:
    """The mean of each picture over the later half of some short episodes, since games open oddly."""
    random, interface = stream(settings.seed, "typical"), environment.interface
    seen: list[list[np.ndarray]] = []

    def policy(active: np.ndarray) -> np.ndarray:
        pictures = arena.observe(active, settings.image_size)[: len(interface.pictures)]
        seen.append([each.mean(axis=0, dtype=np.float32) for each in pictures])
        return random.standard_normal((len(active), interface.actions.logits))

    frames = min(environment.settings.max_steps, TYPICAL_FRAMES)
    seeds = training_seeds(settings.seed, -3, min(TYPICAL_EPISODES, batch_size))
    with closing(environment.arena(seeds.tolist())) as arena:
        play(arena, policy, environment.settings.model_copy(update={"max_steps": frames}))
    later = zip(*seen[len(seen) // 2 :], strict=True)
    return [np.mean(each, axis=0).round().astype(np.uint8) for each in later]
