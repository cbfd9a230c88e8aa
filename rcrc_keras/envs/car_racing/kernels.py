"""How the simulator's kernels are compiled, and the plane geometry that they share."""

import math

from numba import njit

Vector = tuple[float, float]

# Kernels allocate nothing and never see NaN, so reference counts and checks would only cost time.
# Other fast-math flags would let rounding, and so a race, depend on the processor.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"nnan", "nsz"}, _nrt=False)  # type: ignore[call-overload]


@kernel
def direction(angle: float) -> Vector:
    return math.cos(angle), math.sin(angle)


@kernel
def rotate(x: float, y: float, turn: Vector) -> Vector:
    cos, sin = turn
    return cos * x - sin * y, sin * x + cos * y
