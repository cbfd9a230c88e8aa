"""The maze paper's claims, each judged by a stated rule."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from rcrc_keras.experiments.helm import paper as quoted
from rcrc_keras.experiments.helm.accuracy import table_1, table_2
from rcrc_keras.experiments.helm.speed import END_TO_END, LAYERWISE, OURS, PUBLISHED, table_3
from rcrc_keras.report import Claim, decided, mean_reaches, verdict
from rcrc_keras.scores import interval95

_ENOUGH_SEEDS = 10


def learning_claims(scores: pd.DataFrame) -> list[Claim]:
    optimal, seconds = scores["optimal"].fillna(0), scores["cpu_seconds"]
    total = quoted.EPISODES * quoted.HELM_SECONDS
    rows = [
        (
            "The learned policy is optimal (rule: 99.9% on every seed)",
            "100%",
            f"{optimal.mean():.2f}%, worst {optimal.min():.2f}% (seeds: {len(scores)})",
            optimal.min() >= 99.9,
        ),
        (
            "The values converge in few updates (rule: no more than quoted)",
            f"about {quoted.EPISODES} episodes",
            f"at most {scores['sweeps'].max():.0f} sweeps in {scores['rounds'].max():.0f} rounds",
            (scores["sweeps"] <= quoted.EPISODES).all(),
        ),
        (
            "Total training time (rule: no more than quoted, on other hardware)",
            f"{total} s",
            f"{seconds.mean():.1f} CPU seconds",
            seconds.max() <= total,
        ),
    ]
    return [Claim(quoted.PAPER, claim, theirs, ours, verdict(holds)) for claim, theirs, ours, holds in rows]


def accuracy_claims(scores: pd.DataFrame, per_cell: int) -> list[Claim]:
    claim = partial(_claim, scores, per_cell)
    first, second = table_1(scores), table_2(scores)
    main = scores.query("first_layer == 400 and features == 100")["accuracy"]
    helm, pca = (second.xs(encoder, level="encoder") for encoder in ("H-ELM", "PCA"))
    leads = (helm["mean"] - pca["mean"])[helm["quoted"] > pca["quoted"]]
    margins = (2 * np.hypot(helm["std"], pca["std"]) / np.sqrt(helm["seeds"]))[leads.index]
    return [
        claim(
            "Figure 3: the H-ELM classifies every test image (rule: mean of 99.9%)",
            "100%",
            f"{main.mean():.2f}%, from {main.min():.2f} to {main.max():.2f}",
            mean_reaches(99.9, main),
        ),
        claim(
            "Table 1: accuracy by layer sizes (rule: all in our 99% range for one run, or within 0.1)",
            f"{first['quoted'].min()}% to {first['quoted'].max():.0f}%",
            f"{_plausible(first).sum()} of {len(first)} agree; the means are "
            f"{(first['mean'] - first['quoted']).abs().mean():.1f} points off on average",
            _plausible(first).all(),
        ),
        claim(
            "Table 2: the H-ELM beats PCA with 20, 10, 5 and 3 features (rule: a higher mean at each)",
            "by " + ", ".join(f"{lead:+.2f}" for lead in (helm["quoted"] - pca["quoted"])[leads.index]),
            "by " + ", ".join(f"{lead:+.2f}" for lead in leads),
            decided((leads > 0).all(), (leads > -margins).all()),
        ),
    ]


def speed_claims(scores: pd.DataFrame, per_cell: int) -> list[Claim]:
    times = table_3(scores)["times_ours"]
    by_seed = scores.pivot(index="seed", columns="method", values="cpu_seconds")
    theirs, claims = f"14× ({quoted.HELM_SECONDS} s against {quoted.AUTOENCODER_SECONDS} s)", []
    for helm, baseline in [(PUBLISHED, LAYERWISE), (OURS, LAYERWISE), (OURS, END_TO_END)]:
        claim = f"Table 3: speed-up at equal accuracy of ({helm}) over ({baseline})"
        ratio = times[baseline] / times[helm]
        holds = decided(ratio >= 14, interval95(by_seed[baseline] / by_seed[helm])[1] >= 14)
        claims.append(_claim(scores, per_cell, claim, theirs, f"{ratio:.1f}×", holds))
    return claims


def _plausible(table: pd.DataFrame) -> pd.Series:
    """Whether the paper's figure, a single run, lies in Student's prediction interval from our seeds."""
    seeds = table["seeds"]
    reach = stats.t.ppf(0.995, seeds - 1) * table["std"] * np.sqrt(1 + 1 / seeds)
    return (table["quoted"] - table["mean"]).abs() <= np.fmax(reach, 0.1)


def _claim(
    scores: pd.DataFrame, per_cell: int, claim: str, theirs: str, ours: str, holds: bool | None
) -> Claim:
    if per_cell != quoted.IMAGES_PER_CELL:
        return Claim(quoted.PAPER, claim, theirs, f"{ours} (below full size)", "not tested")
    is_enough = scores["seed"].nunique() >= _ENOUGH_SEEDS
    return Claim(quoted.PAPER, claim, theirs, ours, verdict(holds if is_enough else None))
