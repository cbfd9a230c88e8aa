"""The readout solved in closed form, over rounds in which the student plays and the teacher labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Player, play
from rcrc_keras.envs.task import Teacher
from rcrc_keras.errors import InputError
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.progress import progress_bar
from rcrc_keras.seeds import training_seeds
from rcrc_keras.training.cma.strategy import CMAES
from rcrc_keras.training.fitting import fitted_at_random
from rcrc_keras.training.gradient.learner import PolicyGradient
from rcrc_keras.training.imitation.settings import ImitationSettings
from rcrc_keras.training.imitation.teacher import POPULATION, SIGMA, improve_teacher, student_errors
from rcrc_keras.training.learner import Learner, Row, State, under, within
from rcrc_keras.training.tally import Tally, gathered
from rcrc_keras.workers import Workers, split

TEACHER_SHARES = {1: 1.0, 2: 0.5, 3: 0.25}  # of the action, by round; afterwards the student plays alone
TEACHER_AVERAGING = 0.9  # the search's mean jitters from one generation to the next
MAX_WEIGHT = 10
FITTING_EPISODES = 16


class Imitation(Learner[ImitationSettings]):
    def __init__(self, settings: ImitationSettings, player: Player, batch_size: int) -> None:
        super().__init__(settings, player, batch_size)
        if not (player.environment.is_simulated and (teacher := player.environment.task.teacher())):
            raise InputError("Recipe 'imitate' needs a teacher, and only unmodified CarRacing-v3 has one.")
        self._teacher, self._weights = teacher, np.zeros(teacher.size)
        self._evolution = CMAES(teacher.size, SIGMA, POPULATION, settings.seed)
        self._lessons = NormalEquations.empty(*player.readout_shape)
        # Holds the student throughout, and moves it only after `polish_after`.
        self._polish = PolicyGradient(settings, player, batch_size)

    def prepare(self, workers: Workers, progress: bool) -> Iterator[None]:
        if self.player.extractor.array_shapes and not self.player.extractor.arrays:
            job = (self.player, training_seeds(self.settings.seed, -1, FITTING_EPISODES))
            ((extractor, _),) = workers.results(fitted_at_random, [job])
            self.player = replace(self.player, extractor=extractor)
        done, total = self._evolution.generations, self.settings.teacher_generations
        options = {"desc": "Teacher", "unit": "gen", "disable": not progress or done == total}
        for _ in progress_bar(range(done, total), initial=done, total=total, **options):
            improve_teacher(self._evolution, self._teacher, self.player.environment, workers)
            self._weights = self._weights + (1 - TEACHER_AVERAGING) * (self._evolution.mean - self._weights)
            yield

    def advance(self, number: int, workers: Workers) -> Row:
        settings = self.settings
        if settings.polish_after and number > settings.polish_after:
            self._polish.player = self.player
            row, self.player = self._polish.advance(number, workers), self._polish.player
            return row
        seeds, share = self._polish.curriculum.seeds(number), TEACHER_SHARES.get(number, 0.0)
        shared = (settings, self.player, self._teacher, self._weights, self.readout(), share)
        jobs = [(*shared, seeds[batch]) for batch in split(len(seeds), self.batch_size)]
        played, lesson = gathered(workers.results(_take_lesson, jobs))
        self._lessons += lesson
        self._polish.start_from(self._lessons.solve(settings.ridge * self._lessons.count).astype(np.float32))
        return self._polish.curriculum.note(seeds, played) | {"sigma": settings.sigma}

    def readout(self) -> np.ndarray:
        return self._polish.readout()

    def state(self) -> State:
        lessons = {key: np.asarray(value) for key, value in vars(self._lessons).items()}
        parts = under("evolution", self._evolution.state()) | under("polish", self._polish.state())
        return parts | under("lessons", lessons) | {"teacher": self._weights}

    def restore(self, state: State) -> None:
        self._evolution.restore(within("evolution", state))
        self._polish.restore(within("polish", state))
        self._lessons = NormalEquations(
            state["lessons.gram"], state["lessons.cross"], state["lessons.count"].item()
        )
        self._weights = state["teacher"]


def _take_lesson(
    settings: ImitationSettings,
    player: Player,
    teacher: Teacher,
    weights: np.ndarray,
    readout: np.ndarray,
    share: float,
    seeds: Sequence[int],
) -> tuple[Episodes, NormalEquations]:
    """Noise pushes the student off its course, so that the lesson also shows how to get back."""
    errors, tally = student_errors(teacher, player.environment, seeds, settings.sigma), Tally()

    def policy(active: np.ndarray) -> np.ndarray:
        features, labels = stream(active), label(active)
        answers = features @ readout
        emphasis = _emphasis((answers - labels) / teacher.large_errors) if share < 1 else 1
        tally.add(emphasis * features, emphasis * labels)
        return stream.acted(active, share * labels + (1 - share) * answers + errors()[active])

    with player.streaming(seeds) as stream:
        label = teacher.policy(stream.arena, weights)
        return play(stream.arena, policy, player.environment.settings, settings.patience), tally.total()


def _emphasis(errors: np.ndarray) -> np.ndarray:
    """The root of each row's weight. Plain least squares would give up on rare, fatal states."""
    return np.sqrt(np.minimum(1 + np.square(errors).sum(axis=1, keepdims=True), MAX_WEIGHT))
