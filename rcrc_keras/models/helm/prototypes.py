"""Our encoder for data with few distinct states: name the nearest prototype instead of projecting."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.manifold import smacof
from sklearn.preprocessing import minmax_scale
from sklearn.utils.extmath import randomized_svd

from rcrc_keras.models.helm.elm import radial_basis
from rcrc_keras.models.helm.network import Dense
from rcrc_keras.models.helm.rows import Rows
from rcrc_keras.models.helm.settings import EstimatorSettings
from rcrc_keras.seeds import stream


def fit_prototypes(rows: Rows, settings: EstimatorSettings) -> list[Dense]:
    """Principal components, a soft assignment to k-means centres among them, and a code for each centre."""
    rng, sample = stream(settings.seed, "prototypes"), rows.sample()
    mean, components = sample.mean(axis=0), min(settings.components, *sample.shape)
    axes = randomized_svd(sample - mean, components, random_state=rng.integers(2**31))[2]
    project = Dense(axes.T, -axes @ mean)
    assign, centres = radial_basis(project(sample), settings.prototypes, 1.0, rng)
    return [project, assign, Dense(_codes(centres, settings.features, rng), np.zeros(settings.features))]


def _codes(centres: np.ndarray, features: int, rng: np.random.Generator) -> np.ndarray:
    """Points in 0..1 whose distances follow the centres' (metric multidimensional scaling).

    A projection would put some distinct states on top of each other.
    """
    distances = cdist(centres, centres)
    if not distances.any():
        return np.zeros((len(centres), features))
    start = rng.random((len(centres), features))
    return minmax_scale(smacof(distances / distances.max(), init=start, n_init=1, eps=1e-6)[0])
