"""t = picture·colours;  v = t − a·(t to the left) − b·(t above);  r = clip(max(v − high, low − v), 0, 1)

Each filter's response r is then summed against the picture's lowest cosine patterns.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rcrc_keras.compiling import cached_njit, source_stamp
from rcrc_keras.models import lanes, small_products
from rcrc_keras.models.lanes import LANES, larger, load, multiply_add, smaller, spread, store
from rcrc_keras.models.small_products import as_panels, multiply
from rcrc_keras.seeds import weight_stream

EDGE_GAIN = 8  # so that a step of an eighth of the range is a full edge, whatever its colours
LARGEST_EDGE_FLOOR = 0.7  # of a full edge; fainter steps are ignored


class Filters(NamedTuple):
    """A column for each filter. `colours` has a row for each channel of the picture."""

    colours: np.ndarray
    left: np.ndarray
    above: np.ndarray
    low: np.ndarray
    high: np.ndarray


def random_filters(seed: int, index: int, channels: int, count: int) -> Filters:
    """A colour filter cuts through the cube of colours. An edge filter answers to a step of either sign."""
    random = weight_stream(seed, f"retina {index}")
    colours = random.standard_normal((channels, count))
    colours /= np.linalg.norm(colours, axis=0)
    is_edge, is_upright = np.arange(count) >= count / 2, np.arange(count) % 2 == 0
    colours *= np.where(is_edge, EDGE_GAIN, 1 / np.sqrt(channels)) / 255
    cuts = (255 * colours * random.uniform(0.1, 0.9, colours.shape)).sum(axis=0)
    floors = random.uniform(0, LARGEST_EDGE_FLOOR, count)
    low, high = np.where(is_edge, -floors, -2), np.where(is_edge, floors, cuts)
    parts = (colours, is_edge & is_upright, is_edge & ~is_upright, low, high)
    return Filters(*(part.astype(np.float32) for part in parts))


class Pooling:
    """From uint8 (n, side, side, channels) to (n, patterns, patterns, filters), flattened."""

    def __init__(self, filters: Filters, side: int, patterns: int) -> None:
        self.filters, self._count = filters, len(filters.high)
        orders, places = np.arange(patterns)[:, None], (np.arange(side - 1) + 0.5) / (side - 1)
        self._cosines = (np.cos(np.pi * orders * places) / (1 + orders) / (side - 1)).astype(np.float32)
        self._panels = as_panels(np.vstack(filters)[None])[0]

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        pooled = _pool(np.ascontiguousarray(pictures), (0,) * pictures.shape[3], self._panels, self._cosines)
        return pooled.reshape(*pooled.shape[:3], -1)[..., : self._count].reshape(len(pictures), -1)

    def in_keras(self, pictures: Any, ops: Any) -> Any:
        colours, left, above, low, high = self.filters
        tints = ops.matmul(ops.cast(pictures, "float32"), colours)
        steps = tints[:, 1:, 1:] - tints[:, 1:, :-1] * left - tints[:, :-1, 1:] * above
        responses = ops.clip(ops.maximum(steps - high, -steps + low), 0, 1)
        patterns, side = self._cosines.shape
        columns = ops.matmul(self._cosines, ops.reshape(responses, (-1, side, side * self._count)))
        pooled = ops.matmul(self._cosines, ops.reshape(columns, (-1, side, self._count)))
        return ops.reshape(pooled, (-1, patterns**2 * self._count))


@lru_cache(maxsize=16)
def pooling_for(seed: int, index: int, channels: int, count: int, side: int, patterns: int) -> Pooling:
    return Pooling(random_filters(seed, index, channels, count), side, patterns)


@cached_njit(source_stamp(lanes.__file__, small_products.__file__), nogil=True)
def _pool(pictures: np.ndarray, channels: tuple, filters: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """A panel of filters at a time. `channels` is a tuple so that its length is known when compiling."""
    count, side, patterns, depth = len(pictures), pictures.shape[1], len(cosines), len(channels)
    pixels, above = np.empty(pictures[0].size, np.float32), _aligned(side).reshape(side, LANES)
    responses = _aligned(side * side).reshape(side, side, LANES)
    across = _aligned((side - 1) * patterns).reshape(side - 1, patterns, LANES)
    pooled = np.empty((count, patterns, patterns, len(filters), LANES), np.float32)
    zero, one = spread(0), spread(1)
    for n, panel in np.ndindex(count, len(filters)):
        picture, own = pictures[n].reshape(-1), filters[panel]
        for i in range(len(pixels)):
            pixels[i] = picture[i]
        to_left, to_above = zero - load(own, depth), zero - load(own, depth + 1)
        low, high, left = load(own, depth + 2), load(own, depth + 3), zero
        for y in range(side):
            for x in range(side):
                tint = zero
                for channel in range(depth):
                    pixel = spread(pixels[np.uint64((y * side + x) * depth + channel)])
                    tint = multiply_add(pixel, load(own, channel), tint)
                step = multiply_add(to_left, left, multiply_add(to_above, load(above, x), tint))
                excess = larger(step - high, low - step)
                store(responses, y * side + x, smaller(larger(excess, zero), one))
                store(above, x, tint)
                left = tint
        multiply(cosines, responses[1:, 1:], across)
        multiply(cosines, across.transpose(1, 0, 2), pooled[n, :, :, panel].transpose(1, 0, 2))
    return pooled


@cached_njit()
def _aligned(vectors: int) -> np.ndarray:
    """Zeros that start on a cache line."""
    memory = np.zeros((vectors + 1) * LANES, np.float32)
    start = -np.intp(memory.ctypes.data) // 4 % LANES
    return memory[start : start + vectors * LANES]
