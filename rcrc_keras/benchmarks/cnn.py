"""Frames a second on one core through the paper's CNN: ours against plain Conv2D."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import tensorflow as tf

from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.config import Config
from rcrc_keras.models.visual import build_visual_model, has_native_bfloat16
from rcrc_keras.seeds import stream

PLAIN = "Conv2D, float32"


def run(batches: tuple[int, ...] = (64, 32, 8), config: Config | None = None) -> pd.DataFrame:
    config = config or Config()
    models = {
        "ours, float32": tf.function(build_visual_model(config)),
        "ours, bfloat16": tf.function(build_visual_model(config.replace(precision="bfloat16"))),
        PLAIN: tf.function(build_visual_model(config, fast=False)),
    }
    note = "" if has_native_bfloat16() else "this CPU lacks bfloat16, so ours runs in float32"
    tables = []
    for batch in batches:
        shape = (batch, config.image_size, config.image_size, 3)
        frames = tf.constant(stream(0, "cnn benchmark").random(shape, np.float32))
        rates = measure_rates({name: _repeated(model, frames) for name, model in models.items()})
        for ours in ("ours, float32", "ours, bfloat16"):
            pair = {name: rates[name] for name in (ours, PLAIN)}
            tables.append(comparison(f"CNN, batch {batch}", pair, "frames/s", ours, {"ours, bfloat16": note}))
    return pd.concat(tables, ignore_index=True)


def _repeated(model: Callable, frames: tf.Tensor) -> Callable[[], float]:
    calls = max(32 // len(frames), 2)
    return lambda: sum(len(model(frames).numpy()) for _ in range(calls))
