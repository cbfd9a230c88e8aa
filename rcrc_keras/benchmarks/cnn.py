"""Frames a second on one core through the paper's CNN: ours against plain Conv2D."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import tensorflow as tf

from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.config import Config
from rcrc_keras.models.extractors.random_network.keras_layers import build_visual_model
from rcrc_keras.models.extractors.random_network.visual import numba_visual
from rcrc_keras.models.processor import has_fast_integers, has_native_bfloat16
from rcrc_keras.seeds import stream

NUMBA, PLAIN = "ours, Numba", "Conv2D, float32"


def run(batches: tuple[int, ...] = (64, 32, 8), config: Config | None = None) -> pd.DataFrame:
    config = config or Config()
    models = {"ours, Keras": build_visual_model(config), PLAIN: build_visual_model(config, fast=False)}
    if has_native_bfloat16():
        models["ours, Keras in bfloat16"] = build_visual_model(config.replace(precision="bfloat16"))
    weights = models[PLAIN].get_weights()
    black = np.zeros((config.image_size, config.image_size, 3), np.uint8)
    kernels = {NUMBA: numba_visual(config, weights, black)}
    for name in ("int16", "int8") if has_fast_integers() else ():
        kernels[f"{NUMBA} in {name}"] = numba_visual(config.replace(precision=name), weights, black + 128)
    traced = {name: tf.function(model) for name, model in models.items()}
    tables = []
    for batch in batches:
        shape = (batch, config.image_size, config.image_size, 3)
        frames = stream(0, "cnn benchmark").integers(0, 256, shape, np.uint8)
        scaled = tf.constant(frames / np.float32(255))
        in_keras = {name: _repeated(model, scaled) for name, model in traced.items()}
        rates = measure_rates({name: _repeated(model, frames) for name, model in kernels.items()} | in_keras)
        tables.append(comparison(f"CNN, batch {batch}", rates, "frames/s", NUMBA))
    return pd.concat(tables, ignore_index=True)


def _repeated(model: Callable, frames: np.ndarray | tf.Tensor) -> Callable[[], float]:
    calls = max(32 // len(frames), 2)
    return lambda: sum(len(np.asarray(model(frames))) for _ in range(calls))
