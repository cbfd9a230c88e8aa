"""The H-ELM on the benchmark of its own authors."""

import sys
from collections.abc import Sequence
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from rcrc_keras.experiments.mnist_data import Split
from rcrc_keras.models.helm.estimators import PUBLISHED_ENCODER, PUBLISHED_HEAD, HELMClassifier
from rcrc_keras.report import Claim, verdict

PAPER = "H-ELM for multilayer perceptrons (Tang, Deng and Huang)"
QUOTED_ACCURACY = 99.13
_QUOTED_SIZE = (60_000, "700-700-12000")
_STANDARD_ERROR = 0.093  # points, of that accuracy on 10,000 test images


def mnist_scores(
    data: Split, hidden: Sequence[int], nodes: int, iterations: int, seeds: Sequence[int], deskewed: bool
) -> pd.DataFrame:
    """Test accuracy for each seed. `peak_gb` is the most memory that this process has held so far."""
    train, test = (deskew(x) if deskewed else x for x in (data.x_train, data.x_test))
    settings: dict[str, Any] = PUBLISHED_ENCODER | PUBLISHED_HEAD | {"iterations": iterations}
    rows = []
    for seed in seeds:
        started = process_time()
        helm = HELMClassifier(hidden, nodes, seed=seed, **settings).fit(train, data.y_train)
        seconds = process_time() - started
        accuracy = 100 * helm.score(test, data.y_test)
        rows.append({"seed": seed, "accuracy": accuracy, "fit_cpu_seconds": seconds, "peak_gb": _peak_gb()})
    layers = "-".join(map(str, [*hidden, nodes]))
    return pd.DataFrame(rows).assign(rows=len(train), layers=layers, deskewed=deskewed)


def mnist_claims(scores: pd.DataFrame) -> list[Claim]:
    """Judged on the plain images, at the authors' size only."""
    plain = scores[~scores["deskewed"]]
    mean, size = plain["accuracy"].mean(), tuple(plain.iloc[0][["rows", "layers"]])
    claim = "MNIST accuracy with layers 700-700-12000 (rule: at most two standard errors lower)"
    ours = f"{mean:.2f}% with {size[0]:,} rows and layers {size[1]} (seeds: {len(plain)})"
    found = verdict(mean >= QUOTED_ACCURACY - 2 * _STANDARD_ERROR) if size == _QUOTED_SIZE else "not tested"
    return [Claim(PAPER, claim, f"{QUOTED_ACCURACY}%", ours, found)]


def deskew(images: np.ndarray) -> np.ndarray:
    """Shear each image upright by its own second moments, and centre its ink."""
    grid = np.indices(images.shape[1:]).reshape(2, -1)
    middle = (np.array(images.shape[1:]) - 1) / 2
    upright = np.zeros_like(images)
    for index in np.flatnonzero(images.any(axis=(1, 2))):
        ink = images[index].ravel() / images[index].sum()
        centre = grid @ ink
        down, across = grid - centre[:, None]
        shear = np.array([[1, 0], [ink @ (down * across) / max(ink @ down**2, 1e-9), 1]])
        upright[index] = ndimage.affine_transform(images[index], shear, centre - shear @ middle, order=1)
    return upright


def _peak_gb() -> float:
    if sys.platform == "win32":
        return float("nan")
    import resource

    unit = 1 if sys.platform == "darwin" else 1024  # bytes
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
