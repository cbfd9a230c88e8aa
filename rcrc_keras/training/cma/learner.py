"""CMA-ES on the readout: on its raw weights as in the paper, or in a whitened basis of the features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Player, play
from rcrc_keras.errors import InputError
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.seeds import stream, training_seeds
from rcrc_keras.training.cma.settings import CmaSettings
from rcrc_keras.training.cma.strategy import CMAES
from rcrc_keras.training.curriculum import Curriculum
from rcrc_keras.training.fitting import fitted_at_random
from rcrc_keras.training.learner import Learner, Row, State, under, within
from rcrc_keras.training.noise import Drift
from rcrc_keras.training.tally import Tally, gathered
from rcrc_keras.workers import Workers, split

RANDOM_EPISODES = 64
DRIFT_MEMORY = 0.9  # correlation of their logits from one step to the next
DRIFT_SPREAD = 0.5
FADE = 16  # components of a whitened basis at about full strength; later ones count ever less


class Evolution(Learner[CmaSettings]):
    def __init__(self, settings: CmaSettings, player: Player, batch_size: int) -> None:
        super().__init__(settings, player, batch_size)
        self._cma, self._curriculum = cma_for(settings, player.readout_shape), Curriculum(settings)
        self._basis = np.empty(0)  # (features, components + 1)
        self._basis_frames = 0

    def prepare(self, workers: Workers, progress: bool) -> Iterator[None]:
        if self.player.extractor.array_shapes and not self.player.extractor.arrays:
            job = (self.player, training_seeds(self.settings.seed, -1, RANDOM_EPISODES // 4))
            ((extractor, self._basis_frames),) = workers.results(fitted_at_random, [job])
            self.player = replace(self.player, extractor=extractor)
        if self.settings.components and not self._basis.size:
            seeds = training_seeds(self.settings.seed, 0, RANDOM_EPISODES)
            jobs = [
                (self.settings, self.player, seeds[batch]) for batch in split(len(seeds), self.batch_size)
            ]
            played, statistics = gathered(workers.results(_play_at_random, jobs))
            self._basis = whitened_basis(statistics, self.settings.components)
            self._basis_frames += int(played.frames.sum())
            yield

    def advance(self, number: int, workers: Workers) -> Row:
        settings, sigma, seeds = self.settings, self._cma.sigma, self._curriculum.seeds(number)
        readouts, jobs = self._as_readouts(self._cma.ask()), []
        for batch in self.batches(len(seeds), workers):
            which = batch // settings.episodes
            jobs.append(
                (seeds[batch], readouts[which[0] : which[-1] + 1], which - which[0], settings.patience)
            )
        played = Episodes.join(workers.results(self.player.score, jobs))
        self._cma.tell(played.scores.reshape(settings.population, -1).mean(axis=1), settings.weight_decay)
        row = self._curriculum.note(seeds, played)
        return row | {"frames": row["frames"] + self._basis_frames * (number == 1), "sigma": sigma}

    def readout(self) -> np.ndarray:
        return self._as_readouts(self._cma.mean[None])[0]

    def _as_readouts(self, candidates: np.ndarray) -> np.ndarray:
        matrices = candidates.reshape(len(candidates), -1, self.player.readout_shape[1])
        return (self._basis @ matrices if self._basis.size else matrices).astype(np.float32)

    def state(self) -> State:
        basis = {"basis": self._basis, "basis_frames": np.array(self._basis_frames)}
        return under("cma", self._cma.state()) | basis | {"hardest": self._curriculum.hardest}

    def restore(self, state: State) -> None:
        self._cma.restore(within("cma", state))
        self._curriculum.restore(state["hardest"])
        self._basis, self._basis_frames = state["basis"], int(state["basis_frames"])


def cma_for(settings: CmaSettings, readout_shape: tuple[int, int]) -> CMAES:
    features, logits = readout_shape
    if settings.components and settings.components >= features:
        raise InputError(f"components is {settings.components}, but the model has {features - 1} features.")
    size = (settings.components + 1 if settings.components else features) * logits
    diagonal = settings.covariance == "diagonal"
    return CMAES(size, settings.sigma, settings.population, settings.seed, settings.step_size_rule, diagonal)


def whitened_basis(statistics: NormalEquations, components: int) -> np.ndarray:
    """Maps [features; 1] to their leading principal components, centred and scaled, and a constant."""
    moments = statistics.gram / statistics.count
    mean = moments[-1, :-1]
    variances, axes = np.linalg.eigh(moments[:-1, :-1] - np.outer(mean, mean))
    variances, axes = variances[::-1][:components], axes[:, ::-1][:, :components]
    floor = 1e-9 * max(variances[0], 1e-9)  # a feature that never varied must not be blown up
    axes = axes / np.sqrt(np.maximum(variances, floor) * (1 + np.arange(components) / FADE))
    return np.block([[axes, np.zeros((len(axes), 1))], [-mean @ axes, 1]])


def _play_at_random(
    settings: CmaSettings, player: Player, seeds: Sequence[int]
) -> tuple[Episodes, NormalEquations]:
    random, tally = stream(settings.seed, "random drives", *seeds), Tally()
    drift = Drift(random, (len(seeds), player.readout_shape[1]), DRIFT_SPREAD, DRIFT_MEMORY)

    def policy(active: np.ndarray) -> np.ndarray:
        tally.add(features(active), logits := drift()[active])
        return features.acted(active, logits)

    with player.streaming(seeds) as features:
        return play(features.arena, policy, player.environment.settings, settings.patience), tally.total()
