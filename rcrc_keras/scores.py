"""How far a mean score can be trusted, and how it is printed."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def interval95(values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Student's 95% confidence interval of the mean along the last axis; NaN for a single value."""
    values = np.asarray(values, float)
    count, mean = values.shape[-1], values.mean(axis=-1)
    half = stdtrit(count - 1, 0.975) * values.std(axis=-1, ddof=1) / np.sqrt(count) if count > 1 else np.nan
    return mean - half, mean + half


def shown(score: float) -> str:
    """At least three significant digits, and one decimal."""
    return f"{score:.1f}" if abs(score) >= 10 or score == 0 else f"{score:#.3g}"
