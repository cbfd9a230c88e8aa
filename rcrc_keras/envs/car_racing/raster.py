"""Polygons with exact area coverage, at the resolution of Gymnasium's observations.

Gymnasium fills polygons in a large window and averages it down. Here an edge records, in the few cells
that it crosses, how much coverage changes from the pixel above. A running sum down the columns then fills
all the polygons at once.
"""

from typing import NamedTuple

import numpy as np
from gymnasium.envs.box2d.car_racing import STATE_H, STATE_W, WINDOW_H, WINDOW_W

from rcrc_keras.envs.car_racing.kernels import Vector, kernel, rotate
from rcrc_keras.envs.frames import SCORE_TOP

WIDTH, HEIGHT = STATE_W, STATE_H
VIEW_HEIGHT = SCORE_TOP  # the rows above the dashboard
X_SCALE, Y_SCALE = WIDTH / WINDOW_W, HEIGHT / WINDOW_H  # frame pixels for each window pixel
CAR_X, CAR_Y = WINDOW_W / 2, WINDOW_H / 4  # window pixels from the bottom left

COVERAGE_BITS = 7
FULL = 1 << COVERAGE_BITS  # a covered pixel; whole numbers make a polygon's edges cancel exactly
LAYERS = 5
COVER, GRASS, GREY, RED, FIXED = range(LAYERS)
ROW = LAYERS * WIDTH
Paint = tuple[int, int, int, int, int]  # what a polygon adds to each layer

# pygame rounds down after shrinking each axis. That costs flat colour 2 levels and an edge about 1.5,
# which is what subtracting just over 1 and rounding down once does.
DARKENING = FULL + 1


class Camera(NamedTuple):
    x: float
    y: float
    turn: Vector  # from the world's axes to the window's
    zoom: float  # window pixels a metre


def new_cells() -> np.ndarray:
    """An empty drawing, flat so that its strides are constants. An extra row holds the running sum."""
    return np.zeros((VIEW_HEIGHT + 1) * ROW, np.int16)


@kernel
def to_window(camera: Camera, x: float, y: float) -> Vector:
    right, up = rotate(x - camera.x, y - camera.y, camera.turn)
    return CAR_X + camera.zoom * right, CAR_Y + camera.zoom * up


@kernel
def vertex(camera: Camera, x: float, y: float, push_x: float, push_y: float) -> Vector:
    """A point of the world in frame pixels, snapped as pygame snaps it and pushed by some window pixels.

    pygame paints a polygon's outline too, so its corners must be pushed outward to get the same area.
    """
    right, up = to_window(camera, x, y)
    push_right, push_up = rotate(push_x, push_y, camera.turn)
    return (int(right) + 0.5 + push_right) * X_SCALE, HEIGHT - (int(up) + 0.5 + push_up) * Y_SCALE


@kernel
def cell(row: int, layer: int, column: int) -> np.uint64:
    """An index into the cells, unsigned to spare Numba's test for negative indices."""
    return np.uint64(row * ROW + layer * WIDTH + column)


@kernel
def clip16(value: int, low: int, high: int) -> np.int16:
    """The casts keep vectorised arithmetic in 16 bits, which Numba would widen to 64."""
    return min(max(np.int16(value), np.int16(low)), np.int16(high))


@kernel
def to_byte(level: int) -> np.uint8:
    """What pygame's shrinking makes of a colour level that has been multiplied by FULL."""
    level16 = min(max(np.uint16(level), np.uint16(DARKENING)), np.uint16(255 * FULL))
    return np.uint8(np.uint16(level16 - DARKENING) >> COVERAGE_BITS)


@kernel
def _ramp_integral(t: float) -> float:
    """The integral of clip(s, 0, 1) for s up to t."""
    inside = min(max(t, 0.0), 1.0)
    return inside * (t - 0.5 * inside)


@kernel
def _add_paint(cells: np.ndarray, row: int, column: int, coverage: int, paint: Paint) -> None:
    for layer in range(LAYERS):
        if paint[layer]:
            cells[cell(row, layer, column)] += coverage * paint[layer]


@kernel
def _add_in_column(cells: np.ndarray, column: int, y0: float, y1: float, width: int, paint: Paint) -> None:
    """Add the part of an edge that lies in one column, where it has this signed width."""
    top, bottom = min(y0, y1), max(y0, y1) + 1e-6
    if top >= VIEW_HEIGHT:
        return
    row, above = int(max(top, 0.0)), 0
    scale = width / (bottom - top)
    while row < min(bottom, VIEW_HEIGHT):
        covered = int(np.rint(scale * (_ramp_integral(row + 1 - top) - _ramp_integral(row + 1 - bottom))))
        _add_paint(cells, row, column, covered - above, paint)
        row, above = row + 1, covered
    if row < VIEW_HEIGHT:
        _add_paint(cells, row, column, width - above, paint)


@kernel
def _left_to_right(start: Vector, end: Vector) -> tuple[int, int, float, float, int]:
    """An edge's visible range of x, in 1/FULL pixels, then its first y, its slope and its direction."""
    sign = 1
    if start[0] > end[0]:
        start, end, sign = end, start, -1
    first, last = int(start[0] * FULL + 0.5), int(end[0] * FULL + 0.5)
    left, right = max(first, 0), min(last, WIDTH * FULL)
    slope = (end[1] - start[1]) / max(last - first, 1)
    return left, right, start[1] + slope * (left - first), slope, sign


@kernel
def add_edge(cells: np.ndarray, start: Vector, end: Vector, paint: Paint) -> None:
    """Add one edge of a clockwise polygon: paint starts below a rightward edge and stops at a leftward."""
    left, right, y, slope, sign = _left_to_right(start, end)
    while left < right:
        column = left >> COVERAGE_BITS
        width = min((column + 1) * FULL, right) - left
        _add_in_column(cells, column, y, y + slope * width, sign * width, paint)
        left, y = left + width, y + slope * width


@kernel
def add_faint_edge(cells: np.ndarray, start: Vector, end: Vector, grey: int) -> None:
    """Add an edge between greys a few levels apart, for which a level step in each column is enough."""
    left, right, y, slope, sign = _left_to_right(start, end)
    if abs(slope) * FULL > 1:
        add_edge(cells, start, end, (0, 0, grey, 0, 0))
        return
    while left < right:
        column = left >> COVERAGE_BITS
        width = min((column + 1) * FULL, right) - left
        middle = max(y + 0.5 * slope * width, 0.0)
        row, change = int(middle), sign * width * grey
        below = int(change * (middle - row))
        if row < VIEW_HEIGHT:
            cells[cell(row, GREY, column)] += change - below
            cells[cell(row + 1, GREY, column)] += below
        left, y = left + width, y + slope * width


@kernel
def add_quad(cells: np.ndarray, a: Vector, b: Vector, c: Vector, d: Vector, paint: Paint) -> None:
    add_edge(cells, a, b, paint)
    add_edge(cells, b, c, paint)
    add_edge(cells, c, d, paint)
    add_edge(cells, d, a, paint)


@kernel
def add_box(
    cells: np.ndarray, camera: Camera, low: Vector, high: Vector, outline: float, paint: Paint
) -> None:
    """Add a rectangle that is aligned with the axes of the camera's world."""
    add_quad(
        cells,
        vertex(camera, low[0], high[1], -outline, outline),
        vertex(camera, high[0], high[1], outline, outline),
        vertex(camera, high[0], low[1], outline, -outline),
        vertex(camera, low[0], low[1], -outline, -outline),
        paint,
    )
