"""What each ingredient of a recipe buys, at equal frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.config import Config
from rcrc_keras.experiments.rcrc.driving import run_folder
from rcrc_keras.progress import progress_bar
from rcrc_keras.training.loop import train, validation_scores
from rcrc_keras.training.runs import HISTORY, Run
from rcrc_keras.workers.dask_workers import Workers

NEVER = 1_000_000


def train_for_frames(config: Config, frames: int, out: Path, workers: Workers) -> Run:
    """Train until the first generation that reaches `frames`. Its agent is that generation's."""
    config, run = config.replace(validate_every=NEVER, validation_episodes=1), Run(out)
    most = config.population * config.episodes * config.max_steps
    while True:
        history = run.history if (out / HISTORY).exists() else pd.DataFrame({"frames": []})
        left = frames - (history.frames.iloc[-1] if len(history) else 0)
        more = max(int(left // most), 1) if left > 0 else 0
        run = train(config.replace(generations=len(history) + more), out, workers, progress=False)
        if not more:
            return run


def ablate(
    base: Config,
    variants: Mapping[str, Mapping[str, Any]],
    seeds: Sequence[int],
    frames: int,
    episodes: int,
    out: str | Path,
    workers: Workers,
) -> pd.DataFrame:
    """A row for each variant and seed, scored in the training simulator on validation tracks."""
    configs = {
        (name, seed): base.replace(**changes, seed=seed)
        for name, changes in variants.items()
        for seed in seeds
    }
    rows = []
    for (name, seed), config in progress_bar(configs.items(), desc="Variants"):
        run = train_for_frames(config, frames, run_folder(out, f"{name} {seed}"), workers)
        scores = validation_scores(config, run.agent.readout, episodes, workers)
        rows.append(
            {
                "variant": name,
                "seed": seed,
                "frames": run.history.frames.iloc[-1],
                "simulator_mean": scores.mean(),
                "standard_error": scores.std() / np.sqrt(episodes),
                "simulator_median": np.median(scores),
            }
        )
    return pd.DataFrame(rows)
