"""Gymnasium's observation of each car, without the score digits."""

import math
from functools import cache

import numpy as np
from gymnasium.envs.box2d.car_racing import FPS, SCALE, ZOOM

from rcrc_keras.envs.car_racing.dashboard import draw_dashboard, new_levels
from rcrc_keras.envs.car_racing.kernels import direction, kernel
from rcrc_keras.envs.car_racing.old_camera import LEAST_SPEED
from rcrc_keras.envs.car_racing.raster import HEIGHT, WIDTH, Camera, new_cells
from rcrc_keras.envs.car_racing.scenery import add_field, add_road, fill
from rcrc_keras.envs.car_racing.sprite import body_sprites, compose_car, new_patch, paint_car
from rcrc_keras.envs.frames import resize

# Window pixels a metre, by step. The camera closes in for a second, of which a reset uses one frame.
ZOOMS = np.linspace(0.1 * SCALE, ZOOM * SCALE, FPS + 1)[1:].copy()
CHUNK = 8  # frames drawn between resizes, few enough to stay in the processor's cache


@cache
def _sprites() -> np.ndarray:
    return body_sprites(ZOOMS.tolist())


class Renderer:
    """Draws at 96×96 and then resizes, so that every size has the blur of a resized Gymnasium frame."""

    def __init__(self, old_camera: bool) -> None:
        self._old_camera, self._scratch = old_camera, (new_cells(), new_levels(), new_patch())
        self._chunk = np.empty((CHUNK, HEIGHT, WIDTH * 3), np.uint8)

    def draw(self, active: np.ndarray, size: int, race: tuple[np.ndarray, ...]) -> np.ndarray:
        """`race` holds the simulator's cars, tiles, circles, marks and colours."""
        frames = np.empty((len(active), size, size, 3), np.uint8)
        scene = (*race, self._old_camera, _sprites(), *self._scratch)
        if size == WIDTH:
            _draw_frames(frames.reshape(-1, HEIGHT, WIDTH * 3), active, *scene)
            return frames
        full_size = self._chunk.reshape(CHUNK, HEIGHT, WIDTH, 3)
        for first in range(0, len(active), CHUNK):
            chunk = active[first : first + CHUNK]
            _draw_frames(self._chunk, chunk, *scene)
            resize(full_size[: len(chunk)], size, out=frames[first : first + CHUNK])
        return frames


@kernel
def _draw_frames(
    frames: np.ndarray,
    active: np.ndarray,
    cars: np.ndarray,
    tiles: np.ndarray,
    circles: np.ndarray,
    marks: np.ndarray,
    colours: np.ndarray,
    old_camera: bool,
    sprites: np.ndarray,
    cells: np.ndarray,
    levels: np.ndarray,
    patch: np.ndarray,
) -> None:
    for n, i in enumerate(active):
        car, slot = cars[i], cars[i].track_slot
        stage = min(car.steps, len(ZOOMS) - 1)
        follows_velocity = old_camera and math.hypot(car.vx, car.vy) > LEAST_SPEED
        angle = math.atan2(-car.vx, car.vy) if follows_velocity else car.angle
        camera = Camera(car.x, car.y, direction(-angle), ZOOMS[stage])
        add_field(cells, camera)
        add_road(cells, camera, tiles[slot][: car.tile_count], circles[slot], marks[i])
        fill(cells, colours[i], frames[n])
        compose_car(patch, cells, car, sprites[stage], camera.zoom)
        paint_car(frames[n], patch, car.angle - angle)
        draw_dashboard(frames[n], levels, car)
