"""What the estimators choose for themselves, from how well each row is predicted by all the others."""

import numpy as np
from scipy import optimize, special

from rcrc_keras.models.helm.elm import hidden_layer
from rcrc_keras.models.helm.network import Dense
from rcrc_keras.models.helm.rows import Rows
from rcrc_keras.models.helm.settings import EstimatorSettings
from rcrc_keras.seeds import stream

GAINS = (1, 1 / 4, 1 / 16)  # the last is nearly linear
PENALTIES = np.logspace(-6, 4, 21)
TUNING_ROWS = 1500
SMALL_TABLE = 5000  # rows; a sample of more would ask for smoother nodes than they need
SHARPNESS = 4.0  # for a classifier that was saved without its own


def some_rows(total: int, count: int) -> np.ndarray:
    return np.sort(stream(0, "tuning").choice(total, min(total, count), replace=False))


def chosen_layer(rows: Rows, targets: np.ndarray, settings: EstimatorSettings) -> tuple[Dense, float, float]:
    """The hidden layer, its gain and the ridge penalty. Those of the last two that are None are chosen."""
    gains = [settings.gain] if settings.gain else GAINS[: None if len(rows) <= SMALL_TABLE else 1]
    layers = [hidden_layer(rows, settings.activation, settings.nodes, gain, settings.seed) for gain in gains]
    if len(rows) < 2 or (len(gains) == 1 and settings.penalty is not None):
        return layers[0], gains[0], 1.0 if settings.penalty is None else settings.penalty
    some = some_rows(len(rows), TUNING_ROWS)
    x, y = rows.take(some, np.float64), targets[some] - targets.mean(axis=0)
    penalties = PENALTIES if settings.penalty is None else np.array([settings.penalty])
    errors = np.array([left_out_errors(layer(x), y / (np.abs(y).max() or 1), penalties) for layer in layers])
    best, penalty = np.unravel_index(errors.argmin(), errors.shape)
    return layers[best], gains[best], float(penalties[penalty])


def left_out_errors(x: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Ridge's mean squared error on left-out rows, for each penalty. RidgeCV takes five times as long."""
    variances, axes = np.linalg.eigh(x @ x.T)
    inverses = 1 / (variances.clip(0)[:, None] + np.maximum(penalties, PENALTIES[0]))
    along, diagonals = axes.T @ y, np.square(axes) @ inverses
    errors = (
        axes @ (each[:, None] * along) / d[:, None] for each, d in zip(inverses.T, diagonals.T, strict=True)
    )
    return np.array([np.square(each).mean() for each in errors])


def sharpness(scores: np.ndarray, is_right: np.ndarray) -> float:
    """The s with which softmax(s·scores) gives the right classes the most likelihood.

    As in Platt's scaling, the labels are softened by one row's worth, or a perfect fit would be certain.
    """
    doubt = 1 / (len(scores) + 2)
    labels = (1 - doubt) * is_right + doubt / scores.shape[1]

    def loss(exponent: float) -> float:
        return -np.sum(labels * special.log_softmax(np.exp(exponent) * scores, axis=1))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-5, 5), options={"xatol": 1e-3}).x))
