"""The maze paper's claims, each judged by a stated rule."""

import numpy as np
import pandas as pd
from scipy import stats

from rcrc_keras.experiments.helm import paper as quoted
from rcrc_keras.experiments.helm.accuracy import table_1, table_2
from rcrc_keras.experiments.helm.speed import END_TO_END, LAYERWISE, OURS, PUBLISHED, table_3
from rcrc_keras.report import Claim, verdict

_ENOUGH_SEEDS = 10


def learning_claims(scores: pd.DataFrame) -> list[Claim]:
    optimal, runs = scores["optimal"].fillna(0), len(scores)
    total = quoted.EPISODES * quoted.HELM_SECONDS
    return [
        _claim(
            "The learned policy is optimal (rule: 99.9% on every seed)",
            "100%",
            f"{optimal.mean():.2f}%, worst {optimal.min():.2f}% (seeds: {runs})",
            optimal.min() >= 99.9,
        ),
        _claim(
            "The values converge in few updates (rule: no more than quoted)",
            f"about {quoted.EPISODES} episodes",
            f"at most {scores['sweeps'].max():.0f} sweeps in {scores['rounds'].max():.0f} rounds",
            (scores["sweeps"] <= quoted.EPISODES).all(),
        ),
        _claim(
            "Total training time (rule: no more than quoted, on other hardware)",
            f"{total} s",
            f"{scores['cpu_seconds'].mean():.1f} CPU seconds",
            scores["cpu_seconds"].max() <= total,
        ),
    ]


def accuracy_claims(scores: pd.DataFrame, per_cell: int) -> list[Claim]:
    enough = _at_scale(scores, per_cell)
    first, second = table_1(scores), table_2(scores)
    main = first.loc[(400, 100)]
    helm, pca = (second.xs(encoder, level="encoder") for encoder in ("H-ELM", "PCA"))
    leads = (helm["mean"] - pca["mean"])[helm["quoted"] > pca["quoted"]]
    return [
        _claim(
            "Figure 3: the H-ELM classifies every test image (rule: mean of 99.9%)",
            "100%",
            f"{main['mean']:.2f}%, from {main['min']:.2f} to {main['max']:.2f}",
            main["mean"] >= 99.9,
            enough,
        ),
        _claim(
            "Table 1: accuracy by layer sizes (rule: all in our 99% range for one run, or within 0.1)",
            f"{first['quoted'].min()}% to {first['quoted'].max():.0f}%",
            f"{_plausible(first).sum()} of {len(first)} agree; the means are "
            f"{(first['mean'] - first['quoted']).abs().mean():.1f} points off on average",
            _plausible(first).all(),
            enough,
        ),
        _claim(
            "Table 2: the H-ELM beats PCA with 20, 10, 5 and 3 features (rule: a higher mean at each)",
            "by " + ", ".join(f"{lead:+.2f}" for lead in (helm["quoted"] - pca["quoted"])[leads.index]),
            "by " + ", ".join(f"{lead:+.2f}" for lead in leads),
            (leads > 0).all(),
            enough,
        ),
    ]


def speed_claims(scores: pd.DataFrame, per_cell: int) -> list[Claim]:
    times = table_3(scores)["times_ours"]
    pairs = [(PUBLISHED, LAYERWISE), (OURS, LAYERWISE), (OURS, END_TO_END)]
    return [
        _claim(
            f"Table 3: speed-up at equal accuracy of ({helm}) over ({baseline})",
            f"14× ({quoted.HELM_SECONDS} s against {quoted.AUTOENCODER_SECONDS} s)",
            f"{times[baseline] / times[helm]:.1f}×",
            times[baseline] / times[helm] >= 14,
            _at_scale(scores, per_cell),
        )
        for helm, baseline in pairs
    ]


def _plausible(table: pd.DataFrame) -> pd.Series:
    """Whether the paper's figure, a single run, lies in Student's prediction interval from our seeds."""
    seeds = table["seeds"]
    reach = stats.t.ppf(0.995, seeds - 1) * table["std"] * np.sqrt(1 + 1 / seeds)
    return (table["quoted"] - table["mean"]).abs() <= np.fmax(reach, 0.1)


def _at_scale(scores: pd.DataFrame, per_cell: int) -> bool:
    return scores["seed"].nunique() >= _ENOUGH_SEEDS and per_cell == quoted.IMAGES_PER_CELL


def _claim(claim: str, theirs: str, ours: str, holds: bool, tested: bool = True) -> Claim:
    if not tested:
        return Claim(quoted.PAPER, claim, theirs, f"{ours} (below full size)", "not tested")
    return Claim(quoted.PAPER, claim, theirs, ours, verdict(bool(holds)))
