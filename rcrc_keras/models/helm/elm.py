"""The extreme learning machine: a hidden layer that is not trained, and an output layer solved by ridge."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from rcrc_keras.models.helm.network import Dense, slices
from rcrc_keras.models.helm.random_projection import random_projection
from rcrc_keras.models.helm.rows import Rows
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.seeds import stream

BIAS_INPUT = 0.1  # the constant input of the H-ELM's layers
_SCALE_ROWS = 512
_ROWS_PER_CENTRE = 40
_SMALLEST_FLOAT32_PENALTY = 1e-3  # below this the float32 attempt nearly always has to be repeated


def hidden_layer(rows: Rows, activation: str, nodes: int, gain: float, seed: int) -> Dense:
    make = {"tanh": _tanh_layer, "orthogonal": _orthogonal_layer, "rbf": _radial_layer}[activation]
    return make(rows, nodes, gain, stream(seed, "hidden layer"))


def output_layer(
    rows: Rows, hidden: Dense, targets: np.ndarray, penalty: float, left_out: np.ndarray
) -> tuple[Dense, np.ndarray]:
    """Ridge from the hidden nodes to the centred targets, in float32 only where that is accurate.

    Also returns, for each of the rows `left_out`, what a fit to all other rows would have given.
    """
    nodes = hidden(rows.take(left_out, np.float64)) if len(left_out) else np.zeros((0, len(hidden.bias)))
    mean = targets.mean(axis=0, dtype=np.float64)
    size = float(np.abs(targets).max()) or 1.0  # keeps any unit within the range of float32

    def statistics(dtype: DTypeLike) -> NormalEquations:
        chunks = rows.chunks(len(hidden.bias), dtype)
        sums = NormalEquations.gather((hidden(x), (targets[part] - mean) / size) for part, x in chunks)
        return replace(sums, cross=np.hstack([sums.cross, nodes.T]))  # the same solve gives their leverages

    weights = None
    if hidden.activation == "tanh" and penalty >= _SMALLEST_FLOAT32_PENALTY:
        weights = statistics(np.float32).solve_rounded(penalty)
    if weights is None:
        weights = statistics(np.float64).solve(penalty)
    weights, pulls = np.hsplit(weights, [len(mean)])
    errors = targets[left_out] - mean - size * np.einsum("ij,jk->ik", nodes, weights)
    freedom = np.maximum(1 - np.einsum("ij,ji->i", nodes, pulls), 1e-12)
    return Dense(weights * size, mean), targets[left_out] - errors / freedom[:, None]


def _tanh_layer(rows: Rows, nodes: int, gain: float, rng: np.random.Generator) -> Dense:
    """Random weights, scaled to the spread of the rows and centred on their mean."""
    sample = rows.sample(_SCALE_ROWS)
    spread = float(np.sqrt(sample.var(axis=0).sum())) or 1.0
    gain *= 0.5 + 2 / rows.width**0.5  # few inputs need sharp nodes; with many, sharp nodes only add noise
    layer = random_projection(rows.width, nodes, gain / spread, rng)
    bias = rng.standard_normal(nodes) * max(1, gain) - layer(sample.mean(axis=0, keepdims=True))[0]
    return replace(layer, bias=bias, activation="tanh")


def _orthogonal_layer(rows: Rows, nodes: int, gain: float, rng: np.random.Generator) -> Dense:
    """The published H-ELM's layer: tanh(gain·P / max P), where P = [Z, 0.1]·W and W is orthonormal."""
    short, long = sorted((rows.width + 1, nodes))
    basis = linalg.qr(rng.uniform(-1, 1, (long, short)), mode="economic")[0]
    weights = basis.T if nodes == long else basis
    project = Dense(weights[:-1], BIAS_INPUT * weights[-1])
    sample = rows.sample()
    largest = max(float(project(sample[part]).max()) for part in slices(len(sample), nodes))
    scale = gain / (abs(largest) or 1.0)
    return Dense(project.kernel * scale, project.bias * scale, "tanh")


def _radial_layer(rows: Rows, nodes: int, gain: float, rng: np.random.Generator) -> Dense:
    return radial_basis(rows.sample(_ROWS_PER_CENTRE * nodes), nodes, gain, rng)[0]


def radial_basis(
    x: np.ndarray, nodes: int, gain: float, rng: np.random.Generator
) -> tuple[Dense, np.ndarray]:
    """Normalised radial-basis nodes softmax(−gain·‖x − c‖² / τ), and their k-means centres c.

    τ is half the median squared distance from a row to its second-nearest centre. ‖x‖² is the same for every
    node and cancels in the softmax, which leaves a Dense layer.
    """
    nodes, x = min(nodes, len(x)), x.astype(np.float64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # repeated rows give repeated centres: harmless
        clusters = KMeans(nodes, n_init=1, max_iter=10, random_state=rng.integers(2**31)).fit(x)
    centres = clusters.cluster_centers_
    second = min(1, nodes - 1)
    distances = [
        np.partition(clusters.transform(x[part]), second, axis=1)[:, second] for part in slices(len(x), nodes)
    ]
    narrowest = 1e-5 * float(x.var(axis=0).sum()) + 1e-12
    sharpness = gain / max(float(np.median(np.concatenate(distances))) ** 2 / 2, narrowest)
    return Dense(2 * sharpness * centres.T, -sharpness * (centres**2).sum(axis=1), "softmax"), centres
