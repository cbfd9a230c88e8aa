"""A batch of CarRacing-v3 cars, with physics and drawing as separate calls."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from rcrc_keras.envs.car_racing.physics import CAR, UNTOUCHED, step_cars, touch_start_tiles
from rcrc_keras.envs.car_racing.render import Renderer
from rcrc_keras.envs.car_racing.tracks import CIRCLE, TILE, Start, Track, load_track
from rcrc_keras.errors import InputError

MIN_SIZE, MAX_SIZE = 8, 96  # pixels; Gymnasium's observation has no more detail than 96


def check_size(size: int) -> None:
    if not isinstance(size, int | np.integer) or not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f"size must be an integer from {MIN_SIZE} to {MAX_SIZE}, got {size!r}.")


def check_actions(actions: ArrayLike, count: int) -> np.ndarray:
    """The actions as a float64 (count, 3) array."""
    expected = f"actions must be numbers of shape ({count}, 3): steering, gas and brake for each car"
    try:
        array = np.ascontiguousarray(actions, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected}; {error}") from None
    if array.shape != (count, 3):
        raise InputError(f"{expected}; got shape {array.shape}.")
    if np.isnan(array).any():
        raise InputError(f"actions must not be NaN, got NaN in row {np.isnan(array).any(axis=1).argmax()}.")
    return array


class Simulator:
    """One car for each seed, alone on Gymnasium's track of that seed and as it is just after a reset.

    `tracks` lists each car's track. There is no time limit, and a car that has terminated drives on if it
    is stepped. `domain_randomize` is Gymnasium's option, and `old_camera` turns the view as v0 did.
    """

    def __init__(
        self, seeds: Sequence[int], domain_randomize: bool = False, old_camera: bool = False
    ) -> None:
        count = len(seeds)
        self._cars = np.zeros(count, CAR)  # Numba is slow to recognise a recarray
        self._load = partial(load_track, domain_randomize=domain_randomize)
        self.tracks = [self._load(seed) for seed in seeds]
        self._renderer, self._colours = Renderer(bool(old_camera)), np.zeros((count, 3, 3), np.int16)
        # Cars on one track share a slot: a row of these arrays, padded to the longest track.
        self._tiles = np.zeros((0, 0), TILE)
        self._circles = np.zeros((0, 0), CIRCLE)
        self._marks = np.zeros((count, 0), np.uint8)
        self._line_up(np.arange(count))

    @property
    def cars(self) -> np.recarray:
        """A live view of the state: a row of `physics.CAR` for each car."""
        return self._cars.view(np.recarray)

    def step(self, active: ArrayLike, actions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Advance the cars with these indices by one frame; return their rewards and terminated flags."""
        active = self._check_indices(active)
        actions = check_actions(actions, len(active))
        rewards, terminated = np.empty(len(active)), np.empty(len(active), bool)
        step_cars(self._cars, active, actions, self._tiles, self._circles, self._marks, rewards, terminated)
        return rewards, terminated

    def render(self, active: ArrayLike, size: int) -> np.ndarray:
        """The uint8 (len(active), size, size, 3) views of these cars, with the score digits left black."""
        check_size(size)
        active = self._check_indices(active)
        race = (self._cars, self._tiles, self._circles, self._marks, self._colours)
        return self._renderer.draw(active, size, race)

    def restart(self, active: ArrayLike, seeds: Sequence[int]) -> None:
        """Put the cars with these indices at the start of new tracks."""
        active = self._check_indices(active)
        if len(seeds) != len(active):
            raise InputError(f"Expected {len(active)} seeds, one for each car, got {len(seeds)}.")
        for car, track in zip(active, [self._load(seed) for seed in seeds], strict=True):
            self.tracks[car] = track
        self._line_up(np.unique(active))

    def _check_indices(self, active: ArrayLike) -> np.ndarray:
        indices = np.asarray(active)
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
            raise InputError(f"active must be a list of car indices, got {indices.dtype} {indices.shape}.")
        indices = np.ascontiguousarray(indices, np.int64)
        # The kernels do not check bounds. Read as unsigned, a negative index is too large as well.
        if indices.size and indices.view(np.uint64).max() >= len(self._cars):
            raise InputError(f"Car indices must be from 0 to {len(self._cars) - 1}, got {indices}.")
        return indices

    def _line_up(self, new: np.ndarray) -> None:
        tracks = [self.tracks[car] for car in new]
        slots = self._store(tracks, taken=np.delete(self._cars["track_slot"], new))
        cars = self._cars
        cars[new] = np.zeros((), CAR)
        self._marks[new] = UNTOUCHED
        self._colours[new] = np.reshape([track.colours for track in tracks], (-1, 3, 3))
        cars["track_slot"][new] = [slots[track] for track in tracks]
        cars["tile_count"][new] = [len(track.tiles) for track in tracks]
        # Gymnasium finds the first contacts on the centre line, before the car settles.
        cars["x"][new] = [track.centre[0, 0] for track in tracks]
        cars["y"][new] = [track.centre[0, 1] for track in tracks]
        cars["angle"][new] = [track.heading[0] for track in tracks]
        touch_start_tiles(cars, new, self._tiles, self._circles, self._marks)
        for field in Start._fields:
            cars[field][new] = [getattr(track.start, field) for track in tracks]

    def _store(self, tracks: list[Track], taken: np.ndarray) -> dict[Track, int]:
        """Copy each distinct track into a slot that is not taken."""
        distinct = dict.fromkeys(tracks)
        free = np.setdiff1d(np.arange(len(self._cars)), taken)
        slots = dict(zip(distinct, free.tolist(), strict=False))
        for track, slot in reversed(slots.items()):
            length = len(track.tiles)
            self._tiles = _grown(self._tiles, slot + 1, length)
            self._circles = _grown(self._circles, slot + 1, length)
            self._marks = _grown(self._marks, len(self._cars), length)
            self._tiles[slot, :length] = track.tiles
            self._circles[slot, :length] = track.circles
        return slots


def _grown(array: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The array, padded with zeros if it is smaller than this."""
    old_rows, old_columns = array.shape
    if rows <= old_rows and columns <= old_columns:
        return array
    grown = np.zeros((max(rows, old_rows), max(columns, old_columns)), array.dtype)
    grown[:old_rows, :old_columns] = array
    return grown
