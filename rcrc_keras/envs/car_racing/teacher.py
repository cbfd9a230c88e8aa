"""A small network that drives from the simulator's true state, evolved on physics alone."""

from collections.abc import Sequence

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Policy, play
from rcrc_keras.config import Config
from rcrc_keras.envs.arena import SimulatorArena
from rcrc_keras.envs.car_racing.telemetry import READINGS, Telemetry
from rcrc_keras.seeds import stream, training_seeds
from rcrc_keras.training.cma.strategy import CMAES
from rcrc_keras.training.noise import Drift
from rcrc_keras.workers.dask_workers import Workers, split

HIDDEN, LOGITS = 12, 3
WEIGHTS = READINGS * (HIDDEN + LOGITS) + HIDDEN * LOGITS
POPULATION, TRACKS, SIGMA, WEIGHT_DECAY = 48, 4, 0.1, 5.0
PATIENCE = 50  # frames
BATCH_SIZE = 256
# Beyond these the squashed actions hardly change, and a student would waste its weights on the excess.
LOWEST_LOGITS, HIGHEST_LOGITS = (-1.5, -2.0, -0.5), (1.5, 2.0, 1.5)
# A teacher that has to cope with errors like a student's drives in a way that a student can copy.
TRAINING_ERRORS = 0.1
ERROR_SHAPE = np.array([1, 5, 1.4])  # steering, gas, brake
ERROR_MEMORY = 0.9  # correlation from one frame to the next


def teacher_policy(arena: SimulatorArena, weights: np.ndarray) -> Policy:
    """`weights` is one teacher's vector, or one for each episode."""
    telemetry = Telemetry(arena.simulator)
    weights = np.broadcast_to(weights, (len(arena), WEIGHTS))
    first = weights[:, : -HIDDEN * LOGITS].reshape(-1, READINGS, HIDDEN + LOGITS)
    second = weights[:, -HIDDEN * LOGITS :].reshape(-1, HIDDEN, LOGITS)
    readings = np.zeros((len(arena), 1, READINGS))

    def policy(active: np.ndarray) -> np.ndarray:
        # Cheaper than picking out the running episodes' weights.
        readings[active, 0] = telemetry(active)
        sums = readings @ first
        logits = sums[..., HIDDEN:] + np.tanh(sums[..., :HIDDEN]) @ second
        return logits[active, 0].clip(LOWEST_LOGITS, HIGHEST_LOGITS)

    return policy


def new_teacher(config: Config) -> CMAES:
    return CMAES(WEIGHTS, SIGMA, POPULATION, config.seed)


def improve_teacher(teacher: CMAES, config: Config, workers: Workers) -> Episodes:
    """One generation, in which all candidates meet the same tracks and the same noise."""
    seeds = training_seeds(config.seed, -teacher.generations - 1, TRACKS)
    candidates = teacher.ask()
    jobs = [(config, candidates[batch], seeds) for batch in split(POPULATION, BATCH_SIZE // TRACKS)]
    played = Episodes.join(workers.map(_play_under_noise, jobs))
    teacher.tell(played.scores.reshape(POPULATION, TRACKS).mean(axis=1), WEIGHT_DECAY)
    return played


def _play_under_noise(config: Config, candidates: np.ndarray, seeds: Sequence[int]) -> Episodes:
    arena = SimulatorArena(config, np.tile(seeds, len(candidates)).tolist())
    teacher = teacher_policy(arena, candidates.repeat(len(seeds), axis=0))
    errors = driving_errors(config, seeds, TRAINING_ERRORS)
    return play(arena, lambda active: teacher(active) + errors()[active % len(seeds)], config, PATIENCE)


def driving_errors(config: Config, seeds: Sequence[int], size: float) -> Drift:
    """Noise for the logits of one car on each track; `size` is its standard deviation on the steering."""
    random = stream(config.seed, "driving errors", *seeds)
    return Drift(random, (len(seeds), LOGITS), size * ERROR_SHAPE, ERROR_MEMORY**config.frame_skip)
