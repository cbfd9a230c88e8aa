"""Multinomial logistic regression with an L2 penalty, quick enough to fit MNIST sixty times.

The objective is that of scikit-learn's LogisticRegression: Σ cross-entropy + ‖W‖² / 2C, with free intercepts.
L-BFGS runs in coordinates that whiten each class's block of the Hessian. That changes its path, not its goal.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from rcrc_keras.errors import InputError
from rcrc_keras.models.ridge import NormalEquations, product
from rcrc_keras.seeds import stream

TOLERANCE = 1e-6  # on the largest entry of the gradient for each row; scikit-learn's default is 1e-4
_STEPS = (6, 10, 100, 100, 100)  # of each round; a round starts from a new estimate of the curvature
_CURVATURE_ROWS = (2, 3, 10, 10, 10)  # rows that estimate it, for each input
_CHUNK_ROWS = 512  # both products of a gradient then read the rows from the cache


@dataclass(frozen=True)
class LogisticFit:
    weights: np.ndarray  # (inputs + 1) × classes; the last row holds the intercepts
    objective: float
    gradient: float  # what TOLERANCE is compared with
    evaluations: int

    def predict(self, x: np.ndarray) -> np.ndarray:
        return (product(x, self.weights[:-1]) + self.weights[-1]).argmax(axis=1)


def fit_logistic(x: np.ndarray, labels: np.ndarray, c: float = 1.0) -> LogisticFit:
    """`labels` count from 0. The fit stops at TOLERANCE, or where float32 products allow no more progress."""
    if not 0 < c < np.inf:
        raise InputError(f"c must be a positive number, got {c}.")
    objective = _Objective(x, labels, c)
    weights = np.zeros((x.shape[1] + 1, labels.max() + 1))
    objective(weights)
    for steps, rows in zip(_STEPS, _CURVATURE_ROWS, strict=True):
        weights = _descend(objective, weights, objective.whiteners(rows * len(weights)), steps)
        value, _ = objective(weights)
        if objective.steepness < TOLERANCE:
            break
    return LogisticFit(weights, value, objective.steepness, objective.evaluations)


class _Objective:
    """A call gives the value and the gradient, and keeps that point's probabilities and steepness."""

    def __init__(self, x: np.ndarray, labels: np.ndarray, c: float) -> None:
        self._x = np.hstack([x, np.ones((len(x), 1))], dtype=np.float32)
        self._truth = np.arange(labels.max() + 1)[:, None] == labels
        self._penalty = np.append(np.full(x.shape[1], 1 / c), 0)
        self._probabilities = np.empty(self._truth.shape)
        self._random = stream(0, "curvature rows")
        self.steepness, self.evaluations = np.inf, 0

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = self._penalty[:, None] * weights
        value, single = np.sum(gradient * weights) / 2, weights.astype(np.float32)
        for start in range(0, len(self._x), _CHUNK_ROWS):
            part = slice(start, start + _CHUNK_ROWS)
            x, truth = self._x[part], self._truth[:, part]
            logs = special.log_softmax(product(x, single).T.astype(np.float64, order="C"), axis=0)
            self._probabilities[:, part] = np.exp(logs)
            value -= logs[truth].sum()
            gradient += product(x.T, (self._probabilities[:, part] - truth).T)
        self.steepness = float(np.abs(gradient).max() / len(self._x))
        self.evaluations += 1
        return float(value), gradient

    def whiteners(self, rows: int) -> np.ndarray:
        """A matrix A for each class, with AᵀHA ≈ I. H is estimated from rows drawn by their share in it."""
        factors = []
        for p in self._probabilities:
            curvature = p * (1 - p)
            chance = np.minimum(rows * curvature / curvature.sum(), 1)
            drawn = self._random.random(len(p)) < chance
            x = self._x[drawn] * np.sqrt(curvature[drawn] / chance[drawn]).astype(np.float32)[:, None]
            gram = NormalEquations.gather([(x, x[:, :1])]).gram
            # The floor covers the intercept, and the rounding of the float32 sums.
            hessian = gram + np.diag(self._penalty + 1e-7 * np.trace(gram))
            factors.append(linalg.lapack.dtrtri(linalg.cholesky(hessian))[0])
        return np.array(factors, np.float32)


def _descend(objective: _Objective, start: np.ndarray, whiteners: np.ndarray, steps: int) -> np.ndarray:
    def weights_at(z: np.ndarray) -> np.ndarray:
        change = (whiteners @ z.reshape(len(whiteners), -1, 1).astype(np.float32))[..., 0].T
        return start + _centred(change.astype(np.float64))

    def whitened(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(weights_at(z))
        slopes = _centred(gradient).T[:, None].astype(np.float32) @ whiteners
        return value, slopes.ravel().astype(np.float64)

    def stop_when_flat(_: np.ndarray) -> None:
        if objective.steepness < TOLERANCE:
            raise StopIteration

    options = {"maxiter": steps, "maxcor": 30, "maxls": 8, "ftol": 0, "gtol": 0}
    first = np.zeros(start.size)
    found = optimize.minimize(
        whitened, first, method="L-BFGS-B", jac=True, callback=stop_when_flat, options=options
    )
    return weights_at(found.x)


def _centred(weights: np.ndarray) -> np.ndarray:
    """Adding one vector to every class changes no probability, so the optimum's classes sum to zero."""
    return weights - weights.mean(axis=1, keepdims=True)
