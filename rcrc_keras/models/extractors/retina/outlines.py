"""The retina's view where colours mean nothing: only the size of each step between neighbouring pixels."""

from functools import lru_cache
from typing import Any

import numpy as np

from rcrc_keras.compiling import cached_njit
from rcrc_keras.models.extractors.retina.pooling import Filters, Pooling
from rcrc_keras.seeds import weight_stream

FAINTEST, SHARPEST = 8, 200  # shades; the steps at which filters begin to answer
RAMP = 0.7  # a step that is larger by this share gets the full answer


class OutlinePooling(Pooling):
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        return super().__call__(_outlines(np.ascontiguousarray(pictures), (0,) * pictures.shape[3]))

    def in_keras(self, pictures: Any, ops: Any) -> Any:
        shades = ops.cast(pictures, "float32")
        neighbours = shades[:, 1:, :-1], shades[:, :-1, 1:]
        steps = [ops.max(ops.abs(shades[:, 1:, 1:] - other), axis=3) for other in neighbours]
        return super().in_keras(ops.pad(ops.stack(steps, axis=3), [(0, 0), (1, 0), (1, 0), (0, 0)]), ops)


@lru_cache(maxsize=16)
def outline_pooling_for(seed: int, index: int, count: int, side: int, patterns: int) -> Pooling:
    """Each filter has one direction, and a threshold from its own part of the range."""
    shares = (np.arange(count) + weight_stream(seed, f"outlines {index}").uniform(size=count)) / count
    gains = np.eye(2)[:, np.arange(count) % 2] / (RAMP * FAINTEST * (SHARPEST / FAINTEST) ** shares)
    parts = (gains, *np.outer([0, 0, -1, 1 / RAMP], np.ones(count)))
    return OutlinePooling(Filters(*(part.astype(np.float32) for part in parts)), side, patterns)


@cached_njit(nogil=True)
def _outlines(pictures: np.ndarray, channels: tuple) -> np.ndarray:
    """Each pixel's largest change in any channel, from its left and from above.

    The first row and column mean nothing, and pooling skips them. The loops are flat so that they vectorise.
    """
    count, side, depth = len(pictures), pictures.shape[1], len(channels)
    outlines, pixels = np.zeros((count, side, side, 2), np.uint8), (side - 1) * side
    steps = np.empty((2, pixels * depth), np.uint8)
    for n in range(count):
        picture, outline = pictures[n].reshape(-1), outlines[n, 1:].reshape(-1)
        own, left, above = picture[side * depth :], picture[(side - 1) * depth :], picture
        for i in range(pixels * depth):
            steps[0, i] = max(own[i], left[i]) - min(own[i], left[i])
            steps[1, i] = max(own[i], above[i]) - min(own[i], above[i])
        for i in range(pixels):
            across = down = np.uint8(0)
            for channel in range(depth):
                across = max(across, steps[0, np.uint64(i * depth + channel)])
                down = max(down, steps[1, np.uint64(i * depth + channel)])
            outline[np.uint64(2 * i)], outline[np.uint64(2 * i + 1)] = across, down
    return outlines
