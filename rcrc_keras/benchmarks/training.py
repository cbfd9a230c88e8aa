"""Whole training of the full model on the paper's protocol, against plain ways of playing episodes."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from loky import cpu_count

from rcrc_keras.benchmarks.simulator import envpool_cars
from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.config import Config
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.seeds import stream
from rcrc_keras.settings.threads import ONEDNN
from rcrc_keras.training.loop import train

OURS, GYMNASIUM, ENVPOOL = "rcrc train", "Gymnasium, plain Keras", "envpool, batched Keras"
ENVPOOL_ENVS = 64
FRAMES = 200  # of each episode: a fifth of the paper's, so our fixed costs weigh five times as much
SIGMA = 1e-3  # keeps every car moving: one that stands still repeats its picture, which would flatter us


def run(config: Config | None = None) -> pd.DataFrame:
    """Our rate includes new tracks, CMA-ES and the checkpoint. The peers only play."""
    config = config or Config(max_steps=FRAMES, sigma=SIGMA, generations=3, validation_episodes=1)
    one_worker = _training_rate(config, workers=1)
    # Each peer gets whichever of TensorFlow's kernels suit it: oneDNN's for batches only.
    with ProcessPoolExecutor(1, get_context("spawn"), partial(os.putenv, ONEDNN, "0")) as process:
        alone = process.submit(_gymnasium_rate, config).result()
    pool = envpool_cars(ENVPOOL_ENVS)
    rates = {OURS: one_worker, GYMNASIUM: alone, ENVPOOL: None if pool is None else _rate(pool, config, 4)}
    tables = [comparison("Training, one core", rates, "frames/s", OURS)]
    if cpu_count() > 1:
        scaling = {"two workers": _training_rate(config, workers=2), "one worker": one_worker}
        tables.append(comparison("Training, workers", scaling, "frames/s", "two workers"))
    return pd.concat(tables, ignore_index=True)


def _training_rate(config: Config, workers: int) -> float:
    """The first generation, which starts the workers, is left out."""
    with TemporaryDirectory() as folder:
        history = train(config, folder, workers, progress=False).history
    later = history.iloc[-1] - history.iloc[0]
    return later.frames / later.seconds


def _gymnasium_rate(config: Config) -> float:
    return _rate(gymnasium.make_vec(config.env, vectorization_mode="sync"), config, 100)


def _rate(envs: Any, config: Config, steps: int) -> float:
    from rcrc_keras.benchmarks.peers import plain_keras  # only now that oneDNN is decided

    extractor = plain_keras(config)
    shape = (config.features + config.reservoir + 1, 3)
    readout = stream(0, "training benchmark").normal(0, config.sigma, shape)
    observations, _ = envs.reset()
    states = np.zeros((len(observations), config.reservoir), np.float32)

    def work() -> float:
        nonlocal observations, states
        for _ in range(steps):
            features = extractor(CAR_INTERFACE.encode(observations, config.image_size)[0], states)
            states = features[:, config.features : -1]
            observations, *_ = envs.step(CAR_INTERFACE.actions.squash(features @ readout))
        return steps * len(observations)

    return measure_rates({"peer": work}, rounds=3)["peer"]
