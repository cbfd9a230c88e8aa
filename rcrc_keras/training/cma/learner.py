"""CMA-ES on the readout: on its raw weights as in the paper, or in a whitened basis of the features."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Senses, play, score_readouts
from rcrc_keras.config import Config
from rcrc_keras.envs.arena import training_arena
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.seeds import stream, training_seeds
from rcrc_keras.training.cma.strategy import CMAES
from rcrc_keras.training.learner import Generation, Search, State, under, within
from rcrc_keras.training.noise import Drift
from rcrc_keras.training.tally import Tally, gathered
from rcrc_keras.workers.dask_workers import Workers, split

RANDOM_DRIVES = 64
DRIVE_MEMORY = 0.9  # correlation of a random drive's logits from one step to the next
DRIVE_SPREAD = 0.5
FADE = 16  # components of a whitened basis at about full strength; later ones count ever less


class Evolution(Search):
    def __init__(self, config: Config, interface: Interface) -> None:
        super().__init__(config, interface)
        self._cma = cma_for(config, self.shape)
        self._basis = np.empty(0)  # (features, components + 1)
        self._basis_frames = 0

    def prepare(self, workers: Workers, progress: bool) -> Iterator[None]:
        if self.config.components and not self._basis.size:
            seeds = training_seeds(self.config.seed, 0, RANDOM_DRIVES)
            jobs = [(self.config, seeds[batch]) for batch in split(RANDOM_DRIVES, self.config.batch_size)]
            played, sums = gathered(workers.results(_drive_at_random, jobs))
            self._basis = whitened_basis(sums, self.config.components)
            self._basis_frames = int(played.frames.sum())
            yield

    def advance(self, number: int, seeds: np.ndarray, workers: Workers) -> Generation:
        config, sigma = self.config, self._cma.sigma
        readouts = self._as_readouts(self._cma.ask())
        batches = split(len(seeds), config.batch_size)
        jobs = [(config, readouts[batch // config.episodes], seeds[batch], False) for batch in batches]
        played = Episodes.join(workers.map(score_readouts, jobs))
        self._cma.tell(played.scores.reshape(config.population, -1).mean(axis=1), config.weight_decay)
        return Generation(played, sigma, self._basis_frames if number == 1 else 0)

    def readout(self) -> np.ndarray:
        return self._as_readouts(self._cma.mean[None])[0]

    def _as_readouts(self, candidates: np.ndarray) -> np.ndarray:
        matrices = candidates.reshape(len(candidates), -1, self.shape[1])
        return (self._basis @ matrices if self._basis.size else matrices).astype(np.float32)

    def state(self) -> State:
        return under("cma", self._cma.state()) | {
            "basis": self._basis,
            "basis_frames": np.array(self._basis_frames),
        }

    def restore(self, state: State) -> None:
        self._cma.restore(within("cma", state))
        self._basis, self._basis_frames = state["basis"], int(state["basis_frames"])


def cma_for(config: Config, readout_shape: tuple[int, int]) -> CMAES:
    features, logits = readout_shape
    if config.components and config.components >= features:
        raise InputError(f"components is {config.components}, but the model has {features - 1} features.")
    rows = config.components + 1 if config.components else features
    diagonal = config.covariance == "diagonal"
    return CMAES(rows * logits, config.sigma, config.population, config.seed, config.step_size_rule, diagonal)


def whitened_basis(sums: NormalEquations, components: int) -> np.ndarray:
    """Maps [features; 1] to their leading principal components, centred and scaled, and a constant."""
    moments = sums.gram / sums.count
    mean = moments[-1, :-1]
    variances, axes = np.linalg.eigh(moments[:-1, :-1] - np.outer(mean, mean))
    variances, axes = variances[::-1][:components], axes[:, ::-1][:, :components]
    floor = 1e-9 * max(variances[0], 1e-9)  # a feature that never varied must not be blown up
    axes = axes / np.sqrt(np.maximum(variances, floor) * (1 + np.arange(components) / FADE))
    return np.block([[axes, np.zeros((len(axes), 1))], [-mean @ axes, 1]])


def _drive_at_random(config: Config, seeds: Sequence[int]) -> tuple[Episodes, NormalEquations]:
    with closing(training_arena(config, seeds)) as arena:
        senses, tally = Senses(arena, config), Tally()
        random = stream(config.seed, "random drives", *seeds)
        drift = Drift(random, (len(seeds), arena.interface.actions.logits), DRIVE_SPREAD, DRIVE_MEMORY)

        def policy(active: np.ndarray) -> np.ndarray:
            logits = drift()[active]
            tally.add(senses(active), logits)
            return logits

        return play(arena, policy, config, config.patience), tally.total()
