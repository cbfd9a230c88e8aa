"""CMA-ES on the readout: on its raw weights as in the paper, or in a whitened basis of the features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Player
from rcrc_keras.errors import InputError
from rcrc_keras.models.extractors.world.extractor import WorldModel
from rcrc_keras.seeds import training_seeds
from rcrc_keras.training.cma.pretraining import Pretraining
from rcrc_keras.training.cma.settings import CmaSettings
from rcrc_keras.training.cma.strategy import CMAES
from rcrc_keras.training.cma.survey import survey, whitened_basis
from rcrc_keras.training.curriculum import Curriculum
from rcrc_keras.training.fitting import fitted_at_random
from rcrc_keras.training.learner import Learner, Row, State, under, within
from rcrc_keras.training.tally import gathered
from rcrc_keras.workers import Workers, split

RANDOM_EPISODES = 64


class Evolution(Learner[CmaSettings]):
    def __init__(self, settings: CmaSettings, player: Player, batch_size: int) -> None:
        super().__init__(settings, player, batch_size)
        self._cma, self._curriculum = cma_for(settings, player.readout_shape), Curriculum(settings)
        self._basis = np.empty(0)  # (features, components + 1)
        self._basis_frames = 0
        self._average = self._cma.mean.copy()
        is_world = isinstance(player.extractor, WorldModel)
        self.pretraining = Pretraining(settings, player, batch_size) if is_world else None
        for name in ("first_bias", "logit_spreads"):
            if (values := getattr(settings, name)) and len(values) != (logits := player.readout_shape[1]):
                env = player.environment.settings.env
                raise InputError(f"{name} needs {logits} numbers for {env}, got {len(values)}.")

    def prepare(self, workers: Workers, progress: bool) -> Iterator[None]:
        if self.pretraining and not self.player.extractor.arrays:
            yield from self.pretraining.run(workers, progress)
            self.player = self.pretraining.player(self.player.extractor.settings.model)
            self._basis_frames = self.pretraining.frames
        if self.player.extractor.array_shapes and not self.player.extractor.arrays:
            job = (self.player, training_seeds(self.settings.seed, -1, RANDOM_EPISODES // 4))
            ((extractor, self._basis_frames),) = workers.results(fitted_at_random, [job])
            self.player = replace(self.player, extractor=extractor)
        if (components := self.settings.components or self.settings.whiten) and not self._basis.size:
            seeds = training_seeds(self.settings.seed, 0, RANDOM_EPISODES)
            jobs = [
                (self.settings, self.player, seeds[batch]) for batch in split(len(seeds), self.batch_size)
            ]
            played, statistics = gathered(workers.results(survey, jobs))
            self._basis = whitened_basis(statistics, components, keeps_rest=not self.settings.components)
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
        self._average = settings.running_mean * self._average + (1 - settings.running_mean) * self._cma.mean
        row = self._curriculum.note(seeds, played)
        return row | {"frames": row["frames"] + self._basis_frames * (number == 1), "sigma": sigma}

    def readout(self) -> np.ndarray:
        return self._as_readouts(self._average[None])[0]

    def _as_readouts(self, candidates: np.ndarray) -> np.ndarray:
        matrices = candidates.reshape(len(candidates), -1, self.player.readout_shape[1])
        readouts = self._basis @ matrices if self._basis.size else matrices
        readouts = readouts * (self.settings.logit_spreads or 1)
        readouts[:, -1] += self.settings.first_bias or 0
        return readouts.astype(np.float32)

    def state(self) -> State:
        basis = {"basis": self._basis, "basis_frames": np.array(self._basis_frames)}
        average = {"average": self._average} if self.settings.running_mean else {}
        world = under("world", self.pretraining.state()) if self.pretraining else {}
        return (
            under("cma", self._cma.state()) | basis | average | world | {"hardest": self._curriculum.hardest}
        )

    def restore(self, state: State) -> None:
        self._cma.restore(within("cma", state))
        if self.pretraining:
            self.pretraining.restore(within("world", state))
        self._curriculum.restore(state["hardest"])
        self._basis, self._basis_frames = state["basis"], int(state["basis_frames"])
        self._average = state["average"] if self.settings.running_mean else self._cma.mean.copy()


def cma_for(settings: CmaSettings, readout_shape: tuple[int, int]) -> CMAES:
    features, logits = readout_shape
    if settings.components and settings.components >= features:
        raise InputError(f"components is {settings.components}, but the model has {features - 1} features.")
    size = (settings.components + 1 if settings.components else features) * logits
    diagonal = settings.covariance == "diagonal"
    return CMAES(
        size,
        settings.sigma,
        settings.population,
        settings.seed,
        settings.step_size_rule,
        diagonal,
        mirrored=settings.mirrored,
        mean_step=settings.mean_step,
        slowing=settings.slowing,
        cooling=settings.cooling,
    )
