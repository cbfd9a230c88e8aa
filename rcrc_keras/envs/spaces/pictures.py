"""The leaves of an observation that are pictures."""

import math
from collections.abc import Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from pydantic import Field, PositiveInt

from rcrc_keras.envs.spaces.vectors import LARGEST_BOUND, Keys, Leaf
from rcrc_keras.errors import InputError

MAX_CHANNELS = 16
_DOUBLINGS = 16  # of a depth with no upper bound, which covers metres and millimetres


class Picture(Leaf):
    shape: tuple[PositiveInt, ...] = Field(min_length=2, max_length=4)
    low: float = 0
    high: float  # infinite for a depth map, which is read on a logarithmic scale
    channels_first: bool = False  # also for a stack of pictures
    is_whole: bool = False  # its values are integers
    corner: float = Field(default=0, ge=0, le=1)  # the share of each side that is blanked at the bottom left

    @classmethod
    def of(cls, path: Keys, space: gym.Space) -> Self | None:
        """None where the space cannot be read as a picture."""
        if not isinstance(space, gym.spaces.Box) or not 2 <= len(shape := space.shape) <= 4:
            return None
        low, high = float(space.low.min()), float(space.high.max())
        picture = cls(
            path=path,
            shape=shape,
            low=low,
            high=high if high < LARGEST_BOUND else np.inf,
            channels_first=len(shape) == 4 or (len(shape) == 3 and shape[0] < shape[2]),
            is_whole=not np.issubdtype(space.dtype, np.floating),
        )
        return picture if -LARGEST_BOUND < low < high and picture.channels <= MAX_CHANNELS else None

    @property
    def sides(self) -> tuple[int, ...]:
        return self.shape[self.channels_first :][:2]

    @property
    def channels(self) -> int:
        return math.prod(self.shape) // math.prod(self.sides)

    def is_likely(self, largest_vector: int) -> bool:
        """A few stacked vectors, or a small board with many planes, is better read as numbers."""
        if min(self.sides) < 8 or math.prod(self.shape) > largest_vector:
            return min(self.sides) >= 8
        is_stack = len(self.shape) == 2 and not self.is_whole and min(self.sides) < min(16, max(self.sides))
        return self.channels <= 4 and not is_stack

    def encode(self, observations: Sequence[Any], size: int) -> np.ndarray:
        """uint8 (n, size, size, channels)."""
        from rcrc_keras.envs.frames import blank_corner, resize  # Numba is slow to import

        pictures = np.array(self.pick(observations))
        if pictures.shape[1:] != self.shape:
            raise InputError(f"Expected an observation of shape {self.shape}, got {pictures.shape[1:]}.")
        pictures = np.moveaxis(pictures, 1, 3) if self.channels_first else pictures
        frames = self._as_bytes(pictures).reshape(*pictures.shape[:3], -1)
        return resize(blank_corner(frames, self.corner), size)

    def _as_bytes(self, pictures: np.ndarray) -> np.ndarray:
        if pictures.dtype == np.uint8 and (self.low, self.high) == (0, 255):
            return pictures
        low, high = pictures.min(), pictures.max()
        if np.isnan(low):
            raise InputError("An observation holds NaN.")
        if self.high == np.inf:
            return (
                np.rint(np.log2(1 + (pictures - self.low).clip(0)) * 255 / _DOUBLINGS)
                .clip(0, 255)
                .astype("u1")
            )
        slack = (self.high - self.low) / 510  # rounding may leave the range by half a shade
        is_divided = self.is_whole and high <= 1 < self.high and (pictures % 1).any()
        if low <= self.low - slack or high >= self.high + slack or is_divided:
            raise InputError(
                f"Expected pixels in the range {self.low:g} to {self.high:g}, got {low:g} to {high:g}."
            )
        return np.rint((pictures - self.low) * (255 / (self.high - self.low))).astype(np.uint8)
