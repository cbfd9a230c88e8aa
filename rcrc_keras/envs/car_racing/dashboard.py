"""The bars for speed, wheel spin, steering and yaw rate. Positions are window pixels from the top left."""

import math

import numpy as np
from gymnasium.envs.box2d.car_racing import WINDOW_H

from rcrc_keras.envs.car_racing import raster
from rcrc_keras.envs.car_racing.kernels import kernel
from rcrc_keras.envs.car_racing.physics import WHEELS
from rcrc_keras.envs.car_racing.raster import FULL, HEIGHT, VIEW_HEIGHT, WIDTH, X_SCALE, Y_SCALE

Colour = tuple[int, int, int]
Span = tuple[int, int]  # the first window pixel and the one after the last

SMALLEST_READING = 1e-4  # anything less has no bar; anything more has at least a line
BAR_WIDTH = 25
BAR_BASE = 780
SPEED_LEFT, SPEED_GAIN, SPEED_COLOUR = 125, 0.4, (255, 255, 255)  # gain: pixels for each m/s
SPIN_LEFT, SPIN_GAIN = 175, 0.2
SPIN_COLOURS = ((0, 0, 255), (0, 0, 255), (51, 0, 255), (51, 0, 255))
GAUGE_ROWS = (720, 761)
STEER_ZERO, STEER_GAIN, STEER_COLOUR = 500, -250.0, (0, 255, 0)
YAW_ZERO, YAW_GAIN, YAW_COLOUR = 750, -20.0, (255, 0, 0)
NO_SPAN = (0, 0)
# pygame shrinks across and then down. Each pass comes out this many levels short and is rounded down.
SHORTFALL = 0.06


def new_levels() -> np.ndarray:
    """An empty dashboard, in which the bars add up before they are rounded."""
    return np.zeros((HEIGHT - VIEW_HEIGHT, WIDTH * 3), np.int16)


@kernel
def _span(zero: int, gain: float, reading: float) -> Span:
    """pygame truncates a polygon's corners and paints both of its ends."""
    if abs(reading) <= SMALLEST_READING:
        return NO_SPAN
    tip = int(zero + gain * reading)
    return min(zero, tip), max(zero, tip) + 1


@kernel
def _shared(a: Span, b: Span) -> Span:
    return max(a[0], b[0]), min(a[1], b[1])


@kernel
def _add_bar(levels: np.ndarray, columns: Span, rows: Span, colour: Colour, sign: int) -> None:
    if columns[0] >= columns[1] or rows[0] >= rows[1]:
        return
    left, right = columns[0] * X_SCALE, columns[1] * X_SCALE
    top, bottom = rows[0] * Y_SCALE - VIEW_HEIGHT, min(rows[1], WINDOW_H) * Y_SCALE - VIEW_HEIGHT
    for x in range(max(int(left), 0), min(math.ceil(right), WIDTH)):
        width = min(right, x + 1) - max(left, x)
        for channel in range(3):
            across = sign * FULL * int(width * colour[channel] - SHORTFALL)
            if across:
                for y in range(max(int(top), 0), min(math.ceil(bottom), len(levels))):
                    height = min(bottom, y + 1) - max(top, y)
                    levels[np.uint64(y), np.uint64(3 * x + channel)] += int(across * height)


@kernel
def _add_spin_bars(levels: np.ndarray, car: np.record) -> None:
    previous = NO_SPAN
    for wheel in range(WHEELS):
        left, rows = SPIN_LEFT + wheel * BAR_WIDTH, _span(BAR_BASE, -SPIN_GAIN, car.wheel_spin[wheel])
        _add_bar(levels, (left, left + BAR_WIDTH + 1), rows, SPIN_COLOURS[wheel], 1)
        # A bar's first column is painted over the last column of the one before.
        _add_bar(levels, (left, left + 1), _shared(rows, previous), SPIN_COLOURS[wheel - 1], -1)
        previous = rows


@kernel
def draw_dashboard(frame: np.ndarray, levels: np.ndarray, car: np.record) -> None:
    """Paint the bottom rows of a (96, 96 × 3) frame, leaving `levels` empty."""
    speed = _span(BAR_BASE, -SPEED_GAIN, math.sqrt(car.vx**2 + car.vy**2))
    _add_bar(levels, (SPEED_LEFT, SPEED_LEFT + BAR_WIDTH + 1), speed, SPEED_COLOUR, 1)
    _add_spin_bars(levels, car)
    steer, yaw = _span(STEER_ZERO, STEER_GAIN, car.steer), _span(YAW_ZERO, YAW_GAIN, car.yaw_rate)
    _add_bar(levels, steer, GAUGE_ROWS, STEER_COLOUR, 1)
    _add_bar(levels, _shared(steer, yaw), GAUGE_ROWS, STEER_COLOUR, -1)  # hidden in a fast spin
    _add_bar(levels, yaw, GAUGE_ROWS, YAW_COLOUR, 1)
    for y in range(HEIGHT - VIEW_HEIGHT):
        for k in range(WIDTH * 3):
            level = raster.clip16(levels[y, k] - int(SHORTFALL * FULL), 0, 255 * FULL)
            frame[VIEW_HEIGHT + y, k] = level >> raster.COVERAGE_BITS
            levels[y, k] = 0
