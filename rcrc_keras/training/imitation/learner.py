"""The readout solved in closed form, over rounds in which the student drives and the teacher labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Senses, play
from rcrc_keras.config import Config
from rcrc_keras.envs.arena import SimulatorArena
from rcrc_keras.envs.car_racing.teacher import driving_errors, improve_teacher, new_teacher, teacher_policy
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.progress import progress_bar
from rcrc_keras.training.gradient.learner import PolicyGradient
from rcrc_keras.training.learner import Generation, Search, State, under, within
from rcrc_keras.training.tally import Tally, empty_sums, fit_logits, gathered, sums_from, sums_state
from rcrc_keras.workers.dask_workers import Workers, split

TEACHER_SHARES = {1: 1.0, 2: 0.5, 3: 0.25}  # of the action, by round; afterwards the student drives alone
TEACHER_AVERAGING = 0.9  # the search's mean jitters from one generation to the next
LARGE_ERRORS = np.array([0.3, 2.0, 0.15])  # of the steering, gas and brake logits
MAX_WEIGHT = 10
CHECKPOINT_EVERY = 10  # teacher generations


class Imitation(Search):
    def __init__(self, config: Config, interface: Interface) -> None:
        super().__init__(config, interface)
        self._evolution = new_teacher(config)
        self._teacher = np.zeros_like(self._evolution.mean)
        self._sums = empty_sums(*self.shape)
        # Holds the student throughout, and moves it only after `polish_after`.
        self._polish = PolicyGradient(config, interface)

    def prepare(self, workers: Workers, progress: bool) -> Iterator[None]:
        done, total = self._evolution.generations, self.config.teacher_generations
        options = {"desc": "Teacher", "unit": "gen", "disable": not progress or done == total}
        for number in progress_bar(range(done + 1, total + 1), initial=done, total=total, **options):
            improve_teacher(self._evolution, self.config, workers)
            self._teacher += (1 - TEACHER_AVERAGING) * (self._evolution.mean - self._teacher)
            if number % CHECKPOINT_EVERY == 0:
                yield

    def advance(self, number: int, seeds: np.ndarray, workers: Workers) -> Generation:
        config = self.config
        if config.polish_after and number > config.polish_after:
            return self._polish.advance(number, seeds, workers)
        share = TEACHER_SHARES.get(number, 0.0)
        batches = split(len(seeds), config.batch_size)
        jobs = [(config, self._teacher, self.readout(), share, seeds[batch]) for batch in batches]
        played, sums = gathered(workers.results(_take_lesson, jobs))
        self._sums += sums
        self._polish.start_from(fit_logits(self._sums, config))
        return Generation(played, config.sigma)

    def readout(self) -> np.ndarray:
        return self._polish.readout()

    def state(self) -> State:
        return (
            under("evolution", self._evolution.state())
            | under("sums", sums_state(self._sums))
            | under("polish", self._polish.state())
            | {"teacher": self._teacher}
        )

    def restore(self, state: State) -> None:
        self._evolution.restore(within("evolution", state))
        self._polish.restore(within("polish", state))
        self._sums, self._teacher = sums_from(within("sums", state)), state["teacher"]


def _take_lesson(
    config: Config, teacher_weights: np.ndarray, readout: np.ndarray, share: float, seeds: Sequence[int]
) -> tuple[Episodes, NormalEquations]:
    """Noise pushes the car off its line, so that the lesson also shows how to get back."""
    arena = SimulatorArena(config, seeds)
    senses, teacher, tally = Senses(arena, config), teacher_policy(arena, teacher_weights), Tally()
    errors = driving_errors(config, seeds, config.sigma)

    def policy(active: np.ndarray) -> np.ndarray:
        features, labels = senses(active), teacher(active)
        answers = features @ readout
        emphasis = _emphasis(answers - labels) if share < 1 else 1
        tally.add(emphasis * features, emphasis * labels)
        return share * labels + (1 - share) * answers + errors()[active]

    return play(arena, policy, config, config.patience), tally.total()


def _emphasis(errors: np.ndarray) -> np.ndarray:
    """The root of each row's weight. Plain least squares would give up on rare corners, where cars crash."""
    weights = 1 + np.square(errors / LARGE_ERRORS).sum(axis=1, keepdims=True)
    return np.sqrt(np.minimum(weights, MAX_WEIGHT))
