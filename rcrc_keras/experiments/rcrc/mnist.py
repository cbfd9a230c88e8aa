"""The RCRC paper's MNIST experiment: one fixed random layer under logistic regression."""

import zlib
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from rcrc_keras.errors import InputError
from rcrc_keras.experiments.mnist_data import Split
from rcrc_keras.experiments.rcrc.logistic import fit_logistic
from rcrc_keras.experiments.resumable import Job, resumable_table
from rcrc_keras.models.ridge import product
from rcrc_keras.progress import progress_bar
from rcrc_keras.report import Claim, decided, mean_reaches, verdict
from rcrc_keras.seeds import stream

FEATURES = ("tanh", "no activation", "raw pixels")
WEIGHT_SCALE = 0.06
MAX_UNITS = 2048
QUOTED_MEAN, QUOTED_STD = 91.58, 0.27
_QUOTED_TRIALS, _QUOTED_SIZE = 20, (60_000, 512)  # rows and units


def trial_data(data: Split, kind: str, trial: int, rows: int, units: int) -> Split:
    """Features and labels of a random split of all the images. The trial also draws the layer's weights."""
    if not 1 <= units <= MAX_UNITS:
        raise InputError(f"units must be from 1 to {MAX_UNITS:,}, got {units}.")
    images, labels = np.concatenate([data.x_train, data.x_test]), np.concatenate([data.y_train, data.y_test])
    order = stream(trial, "split").permutation(len(images))
    x = images[order].reshape(len(images), -1) / np.float32(255)
    if kind != "raw pixels":
        x = product(x, stream(trial, "layer").normal(0, WEIGHT_SCALE, (x.shape[1], units)))
    if kind == "tanh":
        np.tanh(x, out=x)
    cut, labels = len(data.x_train), labels[order]
    return Split(x[:cut], labels[:cut], x[cut:], labels[cut:]).first(rows)


def trial_scores(data: Split, trials: int, rows: int, units: int, c: float, out: str | Path) -> pd.DataFrame:
    """A row for each trial and kind of features. Those that `out` already holds are not fitted again."""
    if trials < 1:
        raise InputError(f"trials must be at least 1, got {trials}.")

    def score(job: Job) -> pd.DataFrame:
        split, started = trial_data(data, job["features"], job["trial"], rows, units), process_time()
        fit = fit_logistic(split.x_train, split.y_train, c)
        row = {
            "accuracy": 100 * np.mean(fit.predict(split.x_test) == split.y_test),
            "gradient": fit.gradient,
            "evaluations": fit.evaluations,
            "cpu_seconds": process_time() - started,
        }
        return pd.DataFrame([row])

    checksum = zlib.crc32(b"".join(part.tobytes() for part in data))
    settings = {"rows": min(rows, len(data.x_train)), "units": units, "c": c, "data_crc": checksum}
    jobs = [{"trial": trial, "features": kind, **settings} for trial in range(trials) for kind in FEATURES]
    return resumable_table(jobs, score, out, "scores_by_trial")


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """`over_raw` is the mean gain in points over raw pixels on the same split."""
    raw = scores[scores.features == "raw pixels"].set_index("trial").accuracy
    by_kind = scores.assign(gain=scores.accuracy - scores.trial.map(raw)).groupby("features", sort=False)
    return by_kind.agg(
        trials=("trial", "size"),
        mean=("accuracy", "mean"),
        std=("accuracy", "std"),
        over_raw=("gain", "mean"),
        over_raw_error=("gain", "sem"),
        largest_gradient=("gradient", "max"),
    )


def accuracies(scores: pd.DataFrame) -> Figure:
    figure = Figure((7.5, 3), layout="constrained")
    axes = figure.subplots()
    band = (QUOTED_MEAN - QUOTED_STD, QUOTED_MEAN + QUOTED_STD)
    axes.axvspan(*band, color="0.88", label=f"Quoted: {QUOTED_MEAN} ± {QUOTED_STD}")
    sns.swarmplot(scores, x="accuracy", y="features", size=4, warn_thresh=1, ax=axes)
    rows = scores.rows.iloc[0]
    axes.set(xlabel=f"Test accuracy of each trial (%), after {rows:,} training images", ylabel="")
    axes.legend(loc="lower right")
    return figure


def solver_check(data: Split, rows: int, units: int, c: float) -> pd.DataFrame:
    """Trial 0 by our solver and by scikit-learn's Newton-CG in float64, whose tolerance is the tighter."""
    table = []
    for kind in progress_bar(FEATURES, desc="scikit-learn"):
        split = trial_data(data, kind, 0, rows, units)
        x, ours = split.x_train.astype(np.float64), fit_logistic(split.x_train, split.y_train, c)
        theirs = LogisticRegression(alpha=1 / c, solver="newton-cg", tol=1e-7).fit(x, split.y_train)
        loss = log_loss(split.y_train, theirs.predict_proba(x), normalize=False)
        objective = loss + np.sum(theirs.coef_**2) / (2 * c)
        row = {
            "features": kind,
            "rows": len(x),
            "sklearn_objective": objective,
            "our_relative_excess": ours.objective / objective - 1,
            "predictions_that_differ": np.sum(ours.predict(split.x_test) != theirs.predict(split.x_test)),
            "test_images": len(split.x_test),
        }
        table.append(row)
    return pd.DataFrame(table)


def mnist_claims(scores: pd.DataFrame) -> list[Claim]:
    """Judged at the paper's size only. It names no activation for this layer, so both readings are judged."""
    trials, size = scores.trial.nunique(), (scores.rows.iloc[0], scores.units.iloc[0])
    method = f"({trials} trials, {size[0]:,} rows, {size[1]} units)"
    lowest = QUOTED_MEAN - 2 * QUOTED_STD / _QUOTED_TRIALS**0.5
    table = summary(scores)
    rows = [
        (
            f"A fixed random dense layer reaches this MNIST accuracy, read as {kind} "
            "(rule: at most two standard errors lower)",
            f"{QUOTED_MEAN} ± {QUOTED_STD}%",
            f"{row['mean']:.2f} ± {row['std']:.2f}% {method}; raw pixels {table['mean']['raw pixels']:.2f}%",
            mean_reaches(lowest, scores.accuracy[scores.features == kind]),
        )
        for kind, row in table.drop("raw pixels").iterrows()
    ]
    tanh = table.loc["tanh"]
    claim = "That layer extracts visual features (rule: tanh beats raw pixels by two standard errors)"
    gains = f"{tanh.over_raw:+.2f} points; {table.over_raw['no activation']:+.2f} with no activation"
    holds = decided(tanh.over_raw > 2 * tanh.over_raw_error, tanh.over_raw > -2 * tanh.over_raw_error)
    rows.append((claim, "No baseline given", gains, holds))
    if size != _QUOTED_SIZE:
        return [Claim("RCRC", claim, theirs, ours, "not tested") for claim, theirs, ours, _ in rows]
    return [
        Claim("RCRC", claim, theirs, ours, verdict(holds if trials >= _QUOTED_TRIALS else None))
        for claim, theirs, ours, holds in rows
    ]
