"""Our encoder for data with few distinct states: name the nearest prototype instead of projecting."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import qmc
from sklearn.utils.extmath import randomized_svd

from rcrc_keras.models.elm import radial_basis
from rcrc_keras.models.network import Dense
from rcrc_keras.models.rows import Rows
from rcrc_keras.seeds import stream


def fit_prototypes(rows: Rows, features: int, prototypes: int, components: int, seed: int) -> list[Dense]:
    """Principal components, a soft assignment to k-means centres among them, and a code for each centre."""
    rng = stream(seed, "prototypes")
    sample = rows.sample()
    mean = sample.mean(axis=0)
    axes = randomized_svd(sample - mean, min(components, *sample.shape), random_state=rng.integers(2**31))[2]
    project = Dense(axes.T, -axes @ mean)
    assign, centres = radial_basis(project(sample), prototypes, 1.0, rng)
    return [project, assign, Dense(_codes(centres, features), np.zeros(features))]


def _codes(centres: np.ndarray, features: int) -> np.ndarray:
    """Evenly spread points in 0..1, matched to the centres by their leading coordinates.

    Those coordinates themselves would do for most centres, but two states can agree in the first few.
    """
    points = qmc.Halton(features, scramble=False).random(len(centres))
    shared = min(features, centres.shape[1])
    return points[linear_sum_assignment(cdist(centres[:, :shared], points[:, :shared], "sqeuclidean"))[1]]
