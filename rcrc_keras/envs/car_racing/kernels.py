"""How the simulator's kernels are compiled, and the plane geometry that they share."""

import math
from pathlib import Path

import Box2D
import pygame
from gymnasium.envs.box2d import car_dynamics, car_racing

from rcrc_keras.compiling import cached_njit, source_stamp

Vector = tuple[float, float]


def _stamp() -> str:
    """Kernels hold copies of each other, of Gymnasium's constants, and of what Box2D and pygame work out."""
    ours, versions = sorted(Path(__file__).parent.glob("*.py")), f"{Box2D.__version__} {pygame.version.ver}"
    return source_stamp(*ours, car_dynamics.__file__, car_racing.__file__, versions=versions)


STAMP = _stamp()
# Kernels allocate nothing and never see NaN, so reference counts and checks would only cost time.
# Other fast-math flags would let rounding, and so a race, depend on the processor.
kernel = cached_njit(STAMP, nogil=True, error_model="numpy", fastmath={"nnan", "nsz"}, _nrt=False)


@kernel
def direction(angle: float) -> Vector:
    return math.cos(angle), math.sin(angle)


@kernel
def rotate(x: float, y: float, turn: Vector) -> Vector:
    cos, sin = turn
    return cos * x - sin * y, sin * x + cos * y
