"""Several independent extractors side by side, against one of the same total width."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rcrc_keras.config import Config
from rcrc_keras.errors import InputError
from rcrc_keras.experiments.beyond.ablation import ablate
from rcrc_keras.training.runs import Run
from rcrc_keras.workers import Workers


def side_by_side_scores(
    base: Config,
    counts: Sequence[int],
    seeds: Sequence[int],
    frames: int,
    episodes: int,
    out: str | Path,
    workers: Workers,
) -> pd.DataFrame:
    """Simulator validation scores of each count of copies of `base`, and of one that many times as wide."""
    if not counts or not seeds:
        raise InputError("counts and seeds need at least one entry each.")
    variants = {
        f"{copies} of {base.features * widening}": {
            "extractors": copies,
            "features": base.features * widening,
            "reservoir": base.reservoir * widening,
        }
        for count in counts
        for copies, widening in ((count, 1), (1, count))
    }
    scores = ablate(base, variants, seeds, frames, episodes, out, workers)
    shapes = pd.DataFrame(variants).T
    scores.insert(1, "extractors", scores.variant.map(shapes.extractors))
    scores.insert(2, "total_features", scores.extractors * scores.variant.map(shapes.features))
    return scores


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """`over_single` is the gain over the single extractor of the same total width and seed."""
    key = ["total_features", "seed"]
    single = scores[scores.extractors == 1].set_index(key).simulator_mean.rename("single")
    gain = scores.simulator_mean - scores.join(single, on=key).single
    return (
        scores.assign(gain=gain.where(scores.extractors > 1))
        .groupby(["total_features", "extractors"])
        .agg(
            seeds=("seed", "size"),
            mean=("simulator_mean", "mean"),
            std=("simulator_mean", "std"),
            over_single=("gain", "mean"),
            over_single_error=("gain", "sem"),
        )
    )


def first_run(scores: pd.DataFrame, out: str | Path) -> Run:
    return Run(Path(out, scores.folder.iloc[0]))
