"""The car itself. The camera follows its hull, so only the zoom and the wheels change its picture."""

import math
from collections.abc import Sequence

import numpy as np
import pygame
from Box2D import b2World
from gymnasium.envs.box2d.car_dynamics import WHEEL_WHITE, Car
from gymnasium.envs.box2d.car_racing import WINDOW_H

from rcrc_keras.envs.car_racing import physics, raster
from rcrc_keras.envs.car_racing.kernels import direction, kernel, rotate
from rcrc_keras.envs.car_racing.physics import FRONT_WHEELS, WHEEL_POSITIONS, WHEELS
from rcrc_keras.envs.car_racing.raster import COVER, FULL, GREY, X_SCALE, Y_SCALE, Camera, add_box, cell

TOP, BOTTOM, LEFT, RIGHT = 66, 78, 45, 51  # the frame pixels that the car can reach
SPRITE = np.dtype([("cover", "f4"), ("red", "f4")], align=True)
TYRE_PAINT = (1, 0, 0, 0)
STRIPE_PAINT = (0, 0, WHEEL_WHITE[0], 0)
STRIPE_ARC = 1.2  # rad
# Window pixels that pygame adds around a polygon that is upright, or slanted (measured).
UPRIGHT_OUTLINE, SLANTED_OUTLINE = 0.5, 0.05
FLAT_DARKENING = 2  # levels that the scenery under the car has already lost


def body_sprites(zooms: Sequence[float]) -> np.ndarray:
    """The hull and the rear tyres at each zoom, drawn by Gymnasium: (zooms, rows, columns) of SPRITE."""
    world = b2World()
    car = Car(world, 0, 0, 0)
    car.drawlist = [*car.wheels[FRONT_WHEELS:], car.hull]
    for wheel in car.wheels:
        wheel.phase = 1.0  # the stripe is underneath
    rows = _averaging_matrix(TOP, BOTTOM, Y_SCALE)
    columns = _averaging_matrix(LEFT, RIGHT, X_SCALE)
    origin = (raster.CAR_X - int(LEFT / X_SCALE), raster.CAR_Y - (WINDOW_H - math.ceil(BOTTOM / Y_SCALE)))
    surface = pygame.Surface((columns.shape[1], rows.shape[1]), depth=32)
    sprites = np.empty((len(zooms), BOTTOM - TOP, RIGHT - LEFT), SPRITE)
    for sprite, zoom in zip(sprites, zooms, strict=True):
        surface.fill((0, 255, 0))
        car.draw(surface, zoom, origin, 0.0, draw_particles=False)
        red, green, _ = pygame.surfarray.array3d(surface).T[:, ::-1]
        sprite["cover"] = rows @ (green == 0) @ columns.T
        sprite["red"] = rows @ red @ columns.T
    return sprites


def _averaging_matrix(first: int, end: int, scale: float) -> np.ndarray:
    """The share that each window pixel has in the frame pixels from `first` up to `end`."""
    window = np.arange(int(first / scale), math.ceil(end / scale) + 1) * scale
    pixels = np.arange(first, end)[:, None]
    return np.diff(np.clip(window, pixels, pixels + 1))


@kernel
def _add_wheel(cells: np.ndarray, car: np.record, wheel: int, zoom: float) -> None:
    cos, sin = direction(car.steer if wheel < FRONT_WHEELS else 0.0)
    hull_x, hull_y = rotate(-WHEEL_POSITIONS[wheel, 0], -WHEEL_POSITIONS[wheel, 1], (cos, -sin))
    camera = Camera(hull_x, hull_y, (cos, sin), zoom)  # its world is the wheel's own axes
    width, radius = physics.WHEEL_HALF_WIDTH, physics.WHEEL_RADIUS
    slant = min(abs(sin) * 2 * width * zoom, 1.0)  # window pixels from one end of an edge to the other
    outline = UPRIGHT_OUTLINE + slant * (SLANTED_OUTLINE - UPRIGHT_OUTLINE)
    if wheel < FRONT_WHEELS:
        add_box(cells, camera, (-width, -radius), (width, radius), outline, TYRE_PAINT)

    start_cos, start_sin = direction(car.wheel_phase[wheel])
    end_cos, end_sin = rotate(start_cos, start_sin, direction(STRIPE_ARC))
    if start_sin <= 0 or end_sin <= 0:
        # An end of the stripe that is under the wheel shows at the wheel's tip.
        start = radius * (math.copysign(1.0, start_cos) if start_sin > 0 else start_cos)
        end = radius * (math.copysign(1.0, end_cos) if end_sin > 0 else end_cos)
        add_box(cells, camera, (-width, min(start, end)), (width, max(start, end)), outline, STRIPE_PAINT)


@kernel
def draw_car(frame: np.ndarray, cells: np.ndarray, car: np.record, sprite: np.ndarray, zoom: float) -> None:
    """Paint the car over the scenery of a (96, 96 × 3) frame, leaving `cells` empty."""
    for wheel in range(WHEELS):
        _add_wheel(cells, car, wheel, zoom)
    for x in range(LEFT, RIGHT):
        tyre = stripe = 0.0
        for y in range(TOP, BOTTOM):
            tyre += cells[cell(y, COVER, x)] / FULL
            stripe += cells[cell(y, GREY, x)] / FULL
            cells[cell(y, COVER, x)] = cells[cell(y, GREY, x)] = 0
            body = sprite[y - TOP, x - LEFT]
            clear = max(1 - tyre - body.cover, 0.0)
            for channel in range(3):
                level = (frame[y, 3 * x + channel] + FLAT_DARKENING) * clear + stripe
                level += body.red if channel == 0 else 0
                frame[y, 3 * x + channel] = raster.to_byte(int(FULL * max(level, 0)))
