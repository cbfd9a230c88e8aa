"""Which training episodes a generation plays."""

import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.seeds import training_seeds


def episode_seeds(config: Config, number: int, replayed: np.ndarray) -> np.ndarray:
    """The `episodes` seeds of the first candidate, then those of the second, and so on."""
    copies = config.population if config.shared_tracks else 1
    seeds = training_seeds(config.seed, number, config.population * config.episodes // copies)
    # Spread out, so that every batch gets some.
    seeds[np.linspace(0, len(seeds), len(replayed), endpoint=False, dtype=int)] = replayed
    return np.tile(seeds, copies)


def hardest_seeds(config: Config, seeds: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share `replay` of the distinct seeds that scored lowest, so that rare corners come up often."""
    distinct, which = np.unique(seeds, return_inverse=True)
    means = np.bincount(which, scores) / np.bincount(which)
    return distinct[np.argsort(means, kind="stable")[: int(config.replay * len(distinct))]]
