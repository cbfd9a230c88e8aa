"""Which training episodes a generation plays, for learners that play `population` × `episodes` of them."""

import numpy as np

from rcrc_keras.agents.rollout import Episodes
from rcrc_keras.seeds import training_seeds
from rcrc_keras.settings.groups import EpisodeSettings


class Curriculum:
    def __init__(self, settings: EpisodeSettings) -> None:
        self._settings = settings
        self.hardest = np.empty(0, int)

    def seeds(self, number: int, episodes: int | None = None) -> np.ndarray:
        """The `episodes` seeds of the first member of the population, then those of the second, and so on."""
        settings = self._settings
        copies = settings.population if settings.shared_tracks else 1
        seeds = training_seeds(
            settings.seed, number, settings.population * (episodes or settings.episodes) // copies
        )
        # Spread out, so that every batch gets some.
        seeds[np.linspace(0, len(seeds), len(self.hardest), endpoint=False, dtype=int)] = self.hardest
        return np.tile(seeds, copies)

    def note(self, seeds: np.ndarray, played: Episodes) -> dict[str, float]:
        """Keep the share `replay` that scored lowest, so that rare corners come up often. Returns the row."""
        distinct, which = np.unique(seeds, return_inverse=True)
        means = np.bincount(which, played.scores) / np.bincount(which)
        self.hardest = distinct[
            np.argsort(means, kind="stable")[: int(self._settings.replay * len(distinct))]
        ]
        members = played.scores.reshape(self._settings.population, -1).mean(axis=1)
        return {
            "frames": int(played.frames.sum()),
            "episodes": len(seeds),
            "best": members.max(),
            "mean": members.mean(),
            "worst": members.min(),
        }

    def restore(self, hardest: np.ndarray) -> None:
        if hardest.ndim != 1 or hardest.dtype.kind != "i" or (hardest < 0).any():
            raise ValueError("its hardest seeds are not seeds")
        self.hardest = hardest
