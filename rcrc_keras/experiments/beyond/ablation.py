"""What each ingredient of a recipe buys, at equal frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.agents.stored import read_agent
from rcrc_keras.config import Config
from rcrc_keras.training.loop import learner_for, play_validation
from rcrc_keras.training.variants import train_variants
from rcrc_keras.workers import Workers

NEVER = 1_000_000


def ablate(
    base: Config,
    variants: Mapping[str, Mapping[str, Any]],
    seeds: Sequence[int],
    frames: int,
    episodes: int,
    out: str | Path,
    workers: Workers,
) -> pd.DataFrame:
    """A row for each variant and seed, scored after `frames` in the simulator, on validation tracks."""
    base = base.replace(max_frames=frames, generations=NEVER, validate_every=NEVER, validation_episodes=1)
    names = {f"{name} {seed}": (name, seed) for name in variants for seed in seeds}
    configs = {label: base.replace(**variants[name], seed=seed) for label, (name, seed) in names.items()}
    rows = []
    for label, run in train_variants(configs, out, workers).items():
        name, seed = names[label]
        scores = play_validation(learner_for(configs[label]), read_agent(run), episodes, workers).scores
        row = {
            "variant": name,
            "seed": seed,
            "frames": run.history.frames.iloc[-1],
            "simulator_mean": scores.mean(),
            "standard_error": scores.std() / np.sqrt(episodes),
            "simulator_median": np.median(scores),
            "folder": run.folder.name,
        }
        rows.append(row)
    return pd.DataFrame(rows)
