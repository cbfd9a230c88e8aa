"""The true state of each car, seen from its seat. Only the teacher reads this."""

import math

import numpy as np

from rcrc_keras.compiling import cached_njit
from rcrc_keras.envs.car_racing.kernels import STAMP
from rcrc_keras.envs.car_racing.physics import STEER_LIMIT, WHEEL_RADIUS, direction, rotate
from rcrc_keras.envs.car_racing.simulator import Simulator

LOOK_AHEAD = (2, 4, 6, 8, 10)  # tiles; the camera sees about 10
SEARCH_WINDOW = 12  # tiles to either side of the last nearest one
TYPICAL_YAW_RATE = 3.0  # rad/s
TYPICAL_SLIP = 20.0  # m/s
TYPICAL_SPEED, SPEED_SPREAD = 70.0, 40.0  # m/s
READINGS = 2 * len(LOOK_AHEAD) + 7


class Telemetry:
    """Bearings of the road ahead and their sizes, speed, yaw rate and its size, steering, slips, and 1."""

    def __init__(self, simulator: Simulator) -> None:
        self._cars = simulator.cars.view(np.ndarray)
        self._centres = np.zeros((len(self._cars), self._cars["tile_count"].max(), 2))
        for centres, track in zip(self._centres, simulator.tracks, strict=True):
            centres[: len(track.centre)] = track.centre
        self._nearest = np.zeros(len(self._cars), np.int64)

    def __call__(self, active: np.ndarray) -> np.ndarray:
        readings = np.empty((len(active), READINGS))
        _read(self._cars, active, self._centres, self._nearest, readings)
        return readings


@cached_njit(STAMP)
def _nearest_point(car: np.record, centre: np.ndarray, previous: int) -> int:
    best, best_distance = previous, math.inf
    for index in range(previous - SEARCH_WINDOW, previous + SEARCH_WINDOW + 1):
        point = index % len(centre)
        distance = (centre[point, 0] - car["x"]) ** 2 + (centre[point, 1] - car["y"]) ** 2
        if distance < best_distance:
            best, best_distance = point, distance
    return best


@cached_njit(STAMP)
def _position(car: np.record, centre: np.ndarray, nearest: int) -> float:
    """How far along the centre line the car is, in tiles. Whole tiles would make the readings jump."""
    after, before = (nearest + 1) % len(centre), nearest - 1
    dx, dy = centre[after, 0] - centre[before, 0], centre[after, 1] - centre[before, 1]
    along = (car["x"] - centre[nearest, 0]) * dx + (car["y"] - centre[nearest, 1]) * dy
    return nearest + min(max(2 * along / (dx * dx + dy * dy), -1.0), 1.0)


@cached_njit(STAMP)
def _bearing(car: np.record, centre: np.ndarray, position: float, unturn: tuple[float, float]) -> float:
    start, share = int(position) % len(centre), position % 1
    end = (start + 1) % len(centre)
    x = (1 - share) * centre[start, 0] + share * centre[end, 0]
    y = (1 - share) * centre[start, 1] + share * centre[end, 1]
    right, ahead = rotate(x - car["x"], y - car["y"], unturn)
    return math.atan2(right, ahead)


@cached_njit(STAMP)
def _read(
    cars: np.ndarray, active: np.ndarray, centres: np.ndarray, nearest: np.ndarray, readings: np.ndarray
) -> None:
    for row, index in enumerate(active):
        car, out = cars[index], readings[row]
        centre = centres[index, : car["tile_count"]]
        nearest[index] = _nearest_point(car, centre, nearest[index])
        position, unturn = _position(car, centre, nearest[index]), direction(-car["angle"])
        for column, tiles in enumerate(LOOK_AHEAD):
            out[column] = _bearing(car, centre, position + tiles, unturn)
            out[column + len(LOOK_AHEAD)] = abs(out[column])
        sideways, forward = rotate(car["vx"], car["vy"], unturn)
        rear_tread = WHEEL_RADIUS * (car["wheel_spin"][2] + car["wheel_spin"][3]) / 2
        yaw = car["yaw_rate"] / TYPICAL_YAW_RATE
        motion = (
            (math.hypot(sideways, forward) - TYPICAL_SPEED) / SPEED_SPREAD,
            yaw,
            abs(yaw),
            car["steer"] / STEER_LIMIT,
            sideways / TYPICAL_SLIP,
            math.tanh((rear_tread - forward) / TYPICAL_SLIP),
            1.0,
        )
        for column, value in enumerate(motion):
            out[column + 2 * len(LOOK_AHEAD)] = value
