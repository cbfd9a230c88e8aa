"""tanh on whole lanes. The C library's does not run on vectors."""

from typing import Any, NamedTuple

import numpy as np

from rcrc_keras.compiling import cached_njit, source_stamp
from rcrc_keras.models import lanes
from rcrc_keras.models.lanes import LANES, larger, load, smaller, spread, store

STAMP = source_stamp(lanes.__file__)


class Curve(NamedTuple):
    """A minimax fit of tanh(x)/x up to the limit, as one polynomial in x² over another.

    The highest powers come first. The upper one's has the factor 1, and is left out.
    """

    limit: np.float32
    above: tuple[np.float32, ...]
    below: tuple[np.float32, ...]


def _curve(limit: float, above: tuple[float, ...], below: tuple[float, ...]) -> Curve:
    return Curve(np.float32(limit), *(tuple(np.float32(n / above[0]) for n in x) for x in (above[1:], below)))


EXACT = _curve(  # to within 5e-7
    8.5,
    (1.4333026e-08, 2.1299385e-05, 0.0035370786, 0.1341586, 1),
    (8.1718895e-07, 0.00033537726, 0.026034491, 0.46749187, 1),
)
ROUGH = _curve(5.1, (0.00064514715, 0.10138285, 0.99978848), (0.01253879, 0.43410948, 1))  # to within 1e-4


@cached_njit(STAMP, _nrt=False, forceinline=True)
def _fraction(x: Any, curve: Curve) -> tuple:
    """tanh(x), as a numerator and a denominator."""
    x = smaller(larger(x, spread(-curve.limit)), spread(curve.limit))
    square = x * x
    above, below = square + spread(curve.above[0]), square * spread(curve.below[0]) + spread(curve.below[1])
    for n in range(1, len(curve.above)):
        above, below = above * square + spread(curve.above[n]), below * square + spread(curve.below[n + 1])
    return x * above, below


@cached_njit(STAMP, _nrt=False)
def activate(values: np.ndarray, bias: np.ndarray, centre: np.ndarray, curve: Curve) -> None:
    """tanh(values + bias) − centre, in place."""
    last = len(bias) // LANES - 1
    above, below = _fraction(load(values, 0) + load(bias, 0), curve)
    for line in range(last):  # a step ahead, so that the division need not wait
        ratio = above / below
        above, below = _fraction(load(values, line + 1) + load(bias, line + 1), curve)
        store(values, line, ratio - load(centre, line))
    store(values, last, above / below - load(centre, last))
