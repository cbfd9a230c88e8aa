"""Whole training of the full model on the paper's protocol, against plain ways of playing episodes."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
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
from rcrc_keras.envs.spaces.interface import CAR_INTERFACE
from rcrc_keras.models.extractors.random_network.extractor import Extractor
from rcrc_keras.seeds import stream
from rcrc_keras.settings.threads import ONEDNN
from rcrc_keras.training.loop import train

OURS, GYMNASIUM, ENVPOOL = "rcrc train", "Gymnasium, plain Keras", "envpool, batched Keras"
ENVPOOL_ENVS = 64
FRAMES = 200  # of each episode: a fifth of the paper's, so our fixed costs weigh five times as much
SIGMA = 1e-3  # keeps every car moving: one that stands still repeats its picture, which would flatter us


def run(config: Config | None = None) -> pd.DataFrame:
    """Our rate includes new tracks, Dask, CMA-ES and the checkpoint. The peers only play."""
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
        history = train(config, Path(folder), workers, progress=False).history
    later = history.iloc[-1] - history.iloc[0]
    return later.frames / later.seconds


def _gymnasium_rate(config: Config) -> float:
    os.environ[ONEDNN] = "0"  # putenv told TensorFlow, but not Python
    return _rate(gymnasium.make_vec(config.env, vectorization_mode="sync"), config, 100)


def _rate(envs: Any, config: Config, steps: int) -> float:
    extractor = Extractor(config, CAR_INTERFACE, fast=False)
    readout = stream(0, "training benchmark").normal(0, config.sigma, CAR_INTERFACE.readout_shape(config))
    observations, _ = envs.reset()
    states = extractor.initial_states(len(observations))

    def work() -> float:
        nonlocal observations, states
        for _ in range(steps):
            features, states = extractor(CAR_INTERFACE.prepare(observations, config), states)
            observations, *_ = envs.step(CAR_INTERFACE.actions.squash(features @ readout).astype(np.float32))
        return steps * len(observations)

    return measure_rates({"peer": work}, rounds=3)["peer"]
