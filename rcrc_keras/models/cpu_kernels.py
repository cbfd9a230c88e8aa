"""The compiled loops of `cpu_visual`. Channels come last and are padded with zeros to whole lanes."""

import numpy as np

from rcrc_keras.compiling import cached_njit, source_stamp
from rcrc_keras.models import small_products
from rcrc_keras.models.small_products import LANES, multiply

STAMP = source_stamp(small_products.__file__)
# A minimax fit of tanh(x)/x up to the limit, as one polynomial in x² over another; highest powers first.
TANH_LIMIT = np.float32(8.5)
_ABOVE = tuple(np.array([1.4333026e-08, 2.1299385e-05, 0.0035370786, 0.1341586, 1.0], np.float32))
_BELOW = tuple(np.array([8.1718895e-07, 0.00033537726, 0.026034491, 0.46749187, 1.0], np.float32))


@cached_njit(fastmath={"contract", "nnan", "nsz"}, error_model="numpy")
def tanh_in_place(values: np.ndarray) -> None:
    """Within 5e-7 of tanh. Unlike the C library's, this loop runs on vectors."""
    for index in range(len(values)):
        x = min(max(values[index], -TANH_LIMIT), TANH_LIMIT)
        above, below = np.float32(0), np.float32(0)
        for coefficient in _ABOVE:
            above = above * (x * x) + coefficient
        for coefficient in _BELOW:
            below = below * (x * x) + coefficient
        values[index] = min(max(x * above / below, np.float32(-1)), np.float32(1))


@cached_njit(_nrt=False)
def _scatter(pixels: np.ndarray, channels: int, places: np.ndarray, out: np.ndarray) -> None:
    for pixel, place in enumerate(places):
        if place >= 0:
            for channel in range(np.uint64(channels)):  # unsigned, or Numba would test for negative indices
                out[np.uint64(place) + channel] = pixels[pixel, channel]


@cached_njit(_nrt=False)
def _fold(quarters: np.ndarray, out: np.ndarray) -> None:
    """Four mirrored quarters to the parts that are even or odd along each axis, and also back."""
    for row in range(quarters.shape[1]):
        for i in range(min(quarters.shape[2], out.shape[2])):
            a, b, c, d = quarters[0, row, i], quarters[1, row, i], quarters[2, row, i], quarters[3, row, i]
            out[0, row, i], out[1, row, i] = (a + b) + (c + d), (a - b) + (c - d)
            out[2, row, i], out[3, row, i] = (a + b) - (c + d), (a - b) - (c - d)


@cached_njit(STAMP)
def _transform_columns(waves: np.ndarray, parts: np.ndarray, out: np.ndarray) -> None:
    """Cosines for the two parts that are even from top to bottom, and sines for the odd ones."""
    width = min(parts.shape[2], out.shape[2])
    multiply(waves[0], parts[:2, :, :width], out[:2, :, :width])
    multiply(waves[1], parts[2:, :, :width], out[2:, :, :width])


@cached_njit(STAMP)
def convolve(pictures: np.ndarray, channels: int, fixed: tuple, memory: tuple, out: np.ndarray) -> None:
    """tanh of a convolution. One row of frequencies at a time, so that the spectrum stays in the cache."""
    places, forward, spread, panels, used, gather, inverse = fixed
    count, rows, (quarters, parts, results) = len(pictures), len(used), memory[:3]
    halfway, waves, terms = memory[3][:count], memory[4][:count], memory[5][:count]
    mixed, mixed_waves, returning = memory[6][:count], memory[7][:count], memory[8][:count]

    for frame in range(count):
        _scatter(pictures[frame], channels, places, quarters.reshape(-1))
        _fold(quarters, parts)
        _transform_columns(forward, parts, halfway[frame].reshape(4, rows, -1))
    matrix, mixed_panels = 0, mixed.reshape(count, 6 * rows, -1, LANES).transpose(1, 2, 0, 3)
    for row in range(rows):
        for part in range(4):
            multiply(forward[part % 2], halfway[:, part, row, : forward.shape[2]], waves[:, part])
        multiply(spread, waves.reshape(count, 4, -1), terms.reshape(count, 6, -1))
        for term in range(6 * rows):
            if used[row, term]:
                multiply(terms[:, term, : panels.shape[2]], panels[matrix], mixed_panels[term])
                matrix += 1
            else:
                mixed[:, term] = 0
        multiply(gather, mixed.reshape(count, 6, -1), mixed_waves.reshape(count, 4, -1))
        for part in range(4):
            multiply(inverse[part % 2], mixed_waves[:, part], returning[:, part, row, : inverse.shape[1]])
    for frame in range(count):
        _transform_columns(inverse, returning[frame].reshape(4, rows, -1), results)
        _fold(results, out[frame].reshape(4, inverse.shape[1], -1))
        tanh_in_place(out[frame].reshape(-1))


@cached_njit(STAMP)
def dense(inputs: np.ndarray, panels: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """tanh of (frames, n) times a matrix, whose rows are cut into blocks that fit the cache."""
    blocks, _, depth, _ = panels.shape
    piece, partial = memory[0][: len(inputs)], memory[1][: len(inputs)]
    total = np.zeros(partial.size, np.float32)
    for block in range(blocks):
        for frame in range(len(inputs)):
            source = inputs[frame, block * depth : (block + 1) * depth]
            for index in range(len(source)):
                piece[frame, index] = source[index]
        multiply(piece, panels[block], partial.transpose(1, 0, 2))
        total += partial.reshape(-1)
    tanh_in_place(total)
    return total.reshape(len(inputs), -1)
