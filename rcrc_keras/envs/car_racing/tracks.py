"""Tracks, made by Gymnasium's own generator and stored as arrays."""

from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from Box2D import b2World
from gymnasium.envs.box2d.car_dynamics import Car
from gymnasium.envs.box2d.car_racing import FPS, CarRacing
from gymnasium.utils.seeding import np_random

from rcrc_keras.errors import InputError

CACHED_TRACKS = 1024  # about 45 kB each
ROAD_GREY = 102
NO_KERB, WHITE_KERB, RED_KERB = range(3)

# Corners run clockwise from the front left, as a driver sees them.
FRONT_LEFT, FRONT_RIGHT, BACK_RIGHT, BACK_LEFT = range(4)
TILE = np.dtype(
    [
        ("corners", "f4", (4, 2)),
        ("normals", "f4", (4, 2)),  # outward unit normal of the side that starts at each corner
        ("kerb_corners", "f4", (4, 2)),
        ("kerb", "i2"),
        ("shade", "i2"),  # grey levels above ROAD_GREY
    ],
    align=True,
)
# Apart from the tiles, so that a search of the whole track reads little memory.
CIRCLE = np.dtype([("x", "f4"), ("y", "f4"), ("radius", "f4")], align=True)


class Start(NamedTuple):
    """The hull's pose and the front wheels' angle just after a reset."""

    x: float
    y: float
    angle: float
    steer: float


@dataclass(frozen=True, eq=False)
class Track:
    """One lap. Tile i lies between centre[i - 1] and centre[i]. The arrays are shared, so read-only."""

    seed: int
    centre: np.ndarray  # (tiles, 2), in driving order
    heading: np.ndarray  # (tiles,), the angle of a car that follows the road; 0 faces +y
    tiles: np.ndarray  # (tiles,) of TILE
    circles: np.ndarray  # (tiles,) of CIRCLE, one around each tile
    start: Start
    colours: np.ndarray  # (3, 3): the red, green and blue of the road, the field and the grass


def load_track(seed: int, domain_randomize: bool = False) -> Track:
    """The track that Gymnasium's CarRacing-v3 builds in `reset(seed=seed)`."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"A track seed must be a non-negative integer, got {seed!r}.")
    return _build_track(int(seed), bool(domain_randomize))


@lru_cache(maxsize=CACHED_TRACKS)
def _build_track(seed: int, domain_randomize: bool) -> Track:
    points, polygons, colours = _generate(seed, domain_randomize)
    heading, centre = points[:, 1].copy(), points[:, 2:].copy()
    tiles = _collect_tiles(polygons)
    circles = _enclose(tiles["corners"])
    for array in (centre, heading, tiles, circles, colours):
        array.flags.writeable = False
    return Track(seed, centre, heading, tiles, circles, _settle_car(heading[0], *centre[0]), colours)


def _generate(seed: int, domain_randomize: bool) -> tuple[np.ndarray, list, np.ndarray]:
    """Run Gymnasium's generator on a stand-in for the environment, which builds no Box2D bodies."""
    fixtures = [SimpleNamespace()]
    env: Any = SimpleNamespace(
        np_random=np_random(seed)[0],
        world=SimpleNamespace(CreateStaticBody=lambda **_: SimpleNamespace(fixtures=fixtures)),
        fd_tile=SimpleNamespace(shape=SimpleNamespace()),
        domain_randomize=domain_randomize,
        road_poly=[],
        verbose=False,
    )
    CarRacing._init_colors(env)  # which draws on the track's own random numbers, as a reset does
    colours = np.array([env.road_color, env.bg_color, env.grass_color]).astype(np.int16)
    env.road_color = ROAD_GREY
    while not CarRacing._create_track(env):
        pass
    return np.array(env.track), env.road_poly, colours


def _collect_tiles(polygons: list) -> np.ndarray:
    """Sort Gymnasium's polygons, where a kerb follows its tile and is the only one with an RGB colour."""
    corners = np.array([points for points, _ in polygons])
    colours = [colour for _, colour in polygons]
    is_kerb = np.array([isinstance(colour, tuple) for colour in colours])
    tiles = np.zeros(np.count_nonzero(~is_kerb), TILE)
    tiles["corners"] = corners[~is_kerb]
    tiles["shade"] = [int(colours[i]) - ROAD_GREY for i in np.flatnonzero(~is_kerb)]
    sides = np.roll(corners[~is_kerb], -1, axis=1) - corners[~is_kerb]
    tiles["normals"] = sides[..., ::-1] * (-1, 1) / np.linalg.norm(sides, axis=2, keepdims=True)

    owners, kerbs = np.cumsum(~is_kerb)[is_kerb] - 1, corners[is_kerb]
    on_left = np.sum((kerbs[:, FRONT_RIGHT] - kerbs[:, FRONT_LEFT]) * sides[owners, FRONT_LEFT], axis=1) < 0
    kerbs[on_left] = kerbs[on_left][:, [FRONT_RIGHT, FRONT_LEFT, BACK_LEFT, BACK_RIGHT]]
    tiles["kerb_corners"][owners] = kerbs
    tiles["kerb"][owners] = [WHITE_KERB if min(colours[i]) else RED_KERB for i in np.flatnonzero(is_kerb)]
    return tiles


def _enclose(corners: np.ndarray) -> np.ndarray:
    middles = corners.mean(axis=1)
    circles = np.empty(len(corners), CIRCLE)
    circles["x"], circles["y"] = middles.T
    circles["radius"] = np.linalg.norm(corners - middles[:, None], axis=2).max(axis=1)
    return circles


def _settle_car(heading: float, x: float, y: float) -> Start:
    """Gymnasium places the wheels as if the car faced +y; pulling them into place moves the hull."""
    world = b2World(gravity=(0, 0))
    car = Car(world, heading, x, y)
    world.Step(1 / FPS, velocityIterations=1, positionIterations=60)
    return Start(car.hull.position.x, car.hull.position.y, car.hull.angle, car.wheels[0].joint.angle)
