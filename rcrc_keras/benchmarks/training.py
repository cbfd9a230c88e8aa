"""Whole training of the full model on the paper's protocol, against plain ways of playing episodes."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from joblib import cpu_count

from rcrc_keras.benchmarks.simulator import envpool_cars
from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.config import Config
from rcrc_keras.envs.interface import CAR_INTERFACE
from rcrc_keras.models.extractor import Extractor
from rcrc_keras.seeds import stream
from rcrc_keras.training.loop import train

OURS, GYMNASIUM, ENVPOOL = "rcrc train", "Gymnasium, plain Keras", "envpool, batched Keras"
ENVPOOL_ENVS = 64
FRAMES = 250  # of each episode: a quarter of the paper's, so our fixed costs weigh four times as much


def run(config: Config | None = None) -> pd.DataFrame:
    """Our rate includes new tracks, Dask, CMA-ES and the checkpoint. The peers only play."""
    config = config or Config(max_steps=FRAMES, generations=3, validation_episodes=1)
    plain = Extractor(config, CAR_INTERFACE, fast=False)
    peers = {
        GYMNASIUM: _playing(gymnasium.make_vec(config.env, vectorization_mode="sync"), plain, config, 100)
    }
    if (pool := envpool_cars(ENVPOOL_ENVS)) is not None:
        peers[ENVPOOL] = _playing(pool, plain, config, 4)
    one_worker = _training_rate(config, workers=1)
    rates = {OURS: one_worker, GYMNASIUM: None, ENVPOOL: None} | measure_rates(peers, rounds=3)
    tables = [comparison("Training, one core", rates, "frames/s", OURS)]
    if cpu_count() > 1:
        scaling = {"two workers": _training_rate(config, workers=2), "one worker": one_worker}
        tables.append(comparison("Training, workers", scaling, "frames/s", "two workers"))
    return pd.concat(tables, ignore_index=True)


def _training_rate(config: Config, workers: int) -> float:
    """The first generation, which starts the workers, is left out."""
    with TemporaryDirectory() as folder:
        history = train(config, Path(folder), workers, progress=False).history
    later = history.iloc[-1] - history.iloc[0]
    return later.frames / later.seconds


def _playing(envs: Any, extractor: Extractor, config: Config, steps: int) -> Callable[[], float]:
    readout = stream(0, "training benchmark").normal(0, config.sigma, CAR_INTERFACE.readout_shape(config))
    observations, _ = envs.reset()
    states = extractor.initial_states(len(observations))

    def work() -> float:
        nonlocal observations, states
        for _ in range(steps):
            features, states = extractor(CAR_INTERFACE.prepare(observations, config), states)
            observations, *_ = envs.step(CAR_INTERFACE.actions.squash(features @ readout).astype(np.float32))
        return steps * len(observations)

    return work
