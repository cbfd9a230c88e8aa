"""Evolving a task's teacher with CMA-ES, on the simulator's state alone."""

from collections.abc import Sequence

import numpy as np

from rcrc_keras.agents.rollout import Episodes, play
from rcrc_keras.envs.environment import Environment
from rcrc_keras.envs.task import Teacher
from rcrc_keras.seeds import stream, training_seeds
from rcrc_keras.training.cma.strategy import CMAES
from rcrc_keras.training.noise import Drift
from rcrc_keras.workers import Workers, split

POPULATION, EPISODES, SIGMA, WEIGHT_DECAY = 48, 4, 0.1, 5.0
PATIENCE = 50  # frames
BATCH_SIZE = 256
# A teacher that has to cope with errors like a student's plays in a way that a student can copy.
TRAINING_ERRORS = 0.1
ERROR_MEMORY = 0.9  # correlation from one frame to the next


def improve_teacher(search: CMAES, teacher: Teacher, environment: Environment, workers: Workers) -> None:
    """One generation, in which all candidates meet the same episodes and the same noise."""
    seeds, candidates = (
        training_seeds(environment.settings.seed, -search.generations - 1, EPISODES),
        search.ask(),
    )
    jobs = [
        (teacher, environment, candidates[batch], seeds)
        for batch in split(POPULATION, BATCH_SIZE // EPISODES)
    ]
    played = Episodes.join(workers.results(_play_under_noise, jobs))
    search.tell(played.scores.reshape(POPULATION, EPISODES).mean(axis=1), WEIGHT_DECAY)


def _play_under_noise(
    teacher: Teacher, environment: Environment, candidates: np.ndarray, seeds: Sequence[int]
) -> Episodes:
    arena = environment.arena(np.tile(seeds, len(candidates)).tolist())
    policy = teacher.policy(arena, candidates.repeat(len(seeds), axis=0))
    errors = student_errors(teacher, environment, seeds, TRAINING_ERRORS)
    return play(
        arena, lambda active: policy(active) + errors()[active % len(seeds)], environment.settings, PATIENCE
    )


def student_errors(teacher: Teacher, environment: Environment, seeds: Sequence[int], size: float) -> Drift:
    """Noise for the logits of one episode on each seed."""
    random = stream(environment.settings.seed, "driving errors", *seeds)
    shape = (len(seeds), len(teacher.noise_shape))
    return Drift(random, shape, size * teacher.noise_shape, ERROR_MEMORY**environment.settings.frame_skip)
