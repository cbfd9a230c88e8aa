"""Several runs on the same workers, as sweeps, ablations and notebooks need them."""

import re
from collections.abc import Mapping
from pathlib import Path

from rcrc_keras.config import Config
from rcrc_keras.training.loop import train
from rcrc_keras.training.runs import Run
from rcrc_keras.workers.dask_workers import Workers


def train_variants(configs: Mapping[str, Config], out: str | Path, workers: Workers) -> dict[str, Run]:
    """Train each into a folder of its name inside `out`."""
    folders = {name: Path(out, re.sub(r"\W+", "-", name.lower())) for name in configs}
    return {name: train(config, folders[name], workers) for name, config in configs.items()}
