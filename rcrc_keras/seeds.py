"""One named random stream for each use, and the three disjoint ranges of episode seeds."""

import hashlib

import numpy as np

from rcrc_keras.errors import InputError

MAX_TEST_EPISODES = 100_000
TEST_SEEDS = range(2**30)
VALIDATION_SEEDS = range(TEST_SEEDS.stop, TEST_SEEDS.stop + 2**20)
TRAINING_SEEDS = range(VALIDATION_SEEDS.stop, 2**31)


def stream(seed: int, *names: str | int) -> np.random.Generator:
    """The generator for one use of `seed`, such as `stream(1, "tracks", generation)`."""
    label = "/".join(map(str, (seed, *names)))
    return np.random.Generator(np.random.PCG64(int.from_bytes(hashlib.sha256(label.encode()).digest())))


def weight_stream(seed: int, name: str) -> np.random.RandomState:
    """Saved agents draw their weights again, and only RandomState's distributions are frozen for good."""
    return np.random.RandomState(stream(seed, "weights", name).bit_generator)


def training_seeds(seed: int, generation: int, count: int) -> np.ndarray:
    return stream(seed, "tracks", generation).integers(TRAINING_SEEDS.start, TRAINING_SEEDS.stop, count)


def validation_seeds(count: int) -> np.ndarray:
    """The same for every run, so that runs can be compared."""
    return np.array(VALIDATION_SEEDS[:count])


def held_out_seeds(first: int, count: int) -> np.ndarray:
    """Test episodes, which no training or selection can have seen."""
    if not 1 <= count <= MAX_TEST_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_TEST_EPISODES:,}, got {count:,}.")
    if first < 0 or first + count > TEST_SEEDS.stop:
        raise InputError(f"Test seeds run from 0 to {TEST_SEEDS[-1]}, got {first} to {first + count - 1}.")
    return np.arange(first, first + count)
