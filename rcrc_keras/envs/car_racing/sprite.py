"""The car itself. The camera follows its hull, so only the zoom, the wheels and a skid change it."""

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
PATCH = np.dtype(
    [("hidden", "f8"), ("grey", "f8"), ("red", "f8")], align=True
)  # what the car does to a pixel
CENTRE_X, CENTRE_Y = raster.CAR_X * X_SCALE, raster.HEIGHT - raster.CAR_Y * Y_SCALE
REACH = 7  # frame pixels from there, at any angle
TYRE_PAINT = (1, 0, 0, 0, 0)
STRIPE_PAINT = (0, 0, WHEEL_WHITE[0], 0, 0)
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


def new_patch() -> np.ndarray:
    """With a blank border, for reading between pixels."""
    return np.zeros((BOTTOM - TOP + 2, RIGHT - LEFT + 2), PATCH)


@kernel
def compose_car(
    patch: np.ndarray, cells: np.ndarray, car: np.record, sprite: np.ndarray, zoom: float
) -> None:
    """Draw the upright car into `patch`, leaving `cells` empty."""
    for wheel in range(WHEELS):
        _add_wheel(cells, car, wheel, zoom)
    for x in range(LEFT, RIGHT):
        tyre = stripe = 0.0
        for y in range(TOP, BOTTOM):
            tyre += cells[cell(y, COVER, x)] / FULL
            stripe += cells[cell(y, GREY, x)] / FULL
            cells[cell(y, COVER, x)] = cells[cell(y, GREY, x)] = 0
            body, pixel = sprite[y - TOP, x - LEFT], patch[y - TOP + 1, x - LEFT + 1]
            pixel.hidden, pixel.grey, pixel.red = min(tyre + body.cover, 1.0), stripe, body.red


@kernel
def _paint(frame: np.ndarray, y: int, x: int, hidden: float, grey: float, red: float) -> None:
    for channel in range(3):
        level = (frame[y, 3 * x + channel] + FLAT_DARKENING) * (1 - hidden) + grey
        level += red if channel == 0 else 0
        frame[y, 3 * x + channel] = raster.to_byte(int(FULL * max(level, 0)))


@kernel
def paint_car(frame: np.ndarray, patch: np.ndarray, skid: float) -> None:
    """Over the scenery of a (96, 96 × 3) frame, turned `skid` radians to the left."""
    if not skid:
        for y in range(TOP, BOTTOM):
            for x in range(LEFT, RIGHT):
                pixel = patch[y - TOP + 1, x - LEFT + 1]
                _paint(frame, y, x, pixel.hidden, pixel.grey, pixel.red)
        return
    turn = direction(skid)
    for y in range(int(CENTRE_Y) - REACH, int(CENTRE_Y) + REACH):
        for x in range(int(CENTRE_X) - REACH, int(CENTRE_X) + REACH):
            right, down = rotate((x + 0.5 - CENTRE_X) / X_SCALE, (y + 0.5 - CENTRE_Y) / Y_SCALE, turn)
            column, row = right * X_SCALE + CENTRE_X + 0.5 - LEFT, down * Y_SCALE + CENTRE_Y + 0.5 - TOP
            if 0 < row < patch.shape[0] - 1 and 0 < column < patch.shape[1] - 1:
                hidden = grey = red = 0.0
                for i in range(int(row), int(row) + 2):
                    for j in range(int(column), int(column) + 2):
                        share, pixel = (1 - abs(row - i)) * (1 - abs(column - j)), patch[i, j]
                        hidden, grey = hidden + share * pixel.hidden, grey + share * pixel.grey
                        red += share * pixel.red
                _paint(frame, y, x, hidden, grey, red)
