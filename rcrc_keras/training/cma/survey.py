"""Random play before the search, and the first covariance that follows from its features."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Player, play
from rcrc_keras.envs.task import Arena
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.seeds import stream
from rcrc_keras.training.cma.settings import CmaSettings
from rcrc_keras.training.noise import Drift
from rcrc_keras.training.tally import Tally

DRIFT_MEMORY = 0.9  # correlation of the logits from one step to the next
DRIFT_SPREAD = 0.5
FADE = 16  # components of a whitened basis at about full strength; later ones count ever less


def play_at_random(
    settings: CmaSettings,
    player: Player,
    arena: Arena,
    seeds: Sequence[int],
    look: Callable[[int, np.ndarray, np.ndarray], None],
    boldness: float | np.ndarray = 1,
) -> Episodes:
    """Logits that drift about the search's start. `look` sees each step's number, episodes and logits."""
    spreads = DRIFT_SPREAD * boldness * np.array(settings.logit_spreads or 1)
    random, steps = stream(settings.seed, "random drives", *seeds), count()
    drift = Drift(random, (len(seeds), player.readout_shape[1]), spreads, DRIFT_MEMORY)

    def policy(active: np.ndarray) -> np.ndarray:
        look(next(steps), active, logits := drift()[active] + (settings.first_bias or 0))
        return logits

    return play(arena, policy, player.environment.settings, settings.survey_patience or settings.patience)


def survey(settings: CmaSettings, player: Player, seeds: Sequence[int]) -> tuple[Episodes, NormalEquations]:
    tally = Tally()
    with player.streaming(seeds) as features:

        def look(step: int, active: np.ndarray, logits: np.ndarray) -> None:
            tally.add(features(active), logits)
            features.acted(active, logits)

        return play_at_random(settings, player, features.arena, seeds, look), tally.total()


def whitened_basis(statistics: NormalEquations, components: int, keeps_rest: bool = False) -> np.ndarray:
    """Maps [features; 1] to their leading principal components, centred and scaled, and a constant.

    With `keeps_rest`, the others follow at the last one's gain. A search in this basis B then reaches every
    readout, and is the search of the raw weights that starts from the covariance B·Bᵀ. It is scaled so
    that σ is the spread of the logits over the random play, and so means the same for every model.
    """
    moments = statistics.gram / statistics.count
    mean = moments[-1, :-1]
    variances, axes = np.linalg.eigh(moments[:-1, :-1] - np.outer(mean, mean))
    ranks = np.arange(len(variances) if keeps_rest else components).clip(max=components - 1)
    variances, axes = variances[::-1][ranks], axes[:, ::-1][:, : len(ranks)]
    floor = 1e-9 * max(variances[0], 1e-9)  # a feature that never varied must not be blown up
    axes = axes / np.sqrt(np.maximum(variances, floor) * (1 + ranks / FADE))
    basis = np.block([[axes, np.zeros((len(axes), 1))], [-mean @ axes, 1]])
    return basis / np.sqrt(np.sum(moments @ basis * basis)) if keeps_rest else basis
