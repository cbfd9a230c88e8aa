"""The compiled loops of `cpu_layers`. Channels come last and are padded with zeros to whole lanes."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rcrc_keras.compiling import cached_njit, source_stamp
from rcrc_keras.models import small_products
from rcrc_keras.models.small_products import LANES, multiply, multiply_complex

STAMP = source_stamp(small_products.__file__)
# A minimax fit of tanh(x)/x up to the limit, as one polynomial in x² over another; highest powers first.
TANH_LIMIT = np.float32(8.5)
_ABOVE = tuple(np.array([1.4333026e-08, 2.1299385e-05, 0.0035370786, 0.1341586, 1.0], np.float32))
_BELOW = tuple(np.array([8.1718895e-07, 0.00033537726, 0.026034491, 0.46749187, 1.0], np.float32))


class Fixed(NamedTuple):
    """What stays the same in a convolution. u and v are the frequencies along y and x."""

    channels: int
    pixel_size: int  # channels and their padding
    places: np.ndarray  # of each input pixel among the quarters, or −1
    forward: np.ndarray  # (cosine or sine, frequency, position)
    terms: np.ndarray  # (u, v): how many products they need, 3 or 6
    panels: np.ndarray  # a matrix for each of those products
    lone_panels: np.ndarray  # the same for one frame, as `multiply_complex` takes them
    inverse: np.ndarray  # (cosine or sine, position, frequency)
    row_size: int  # numbers in one part of a frame at one u, with room for channels or filters


class Scratch(NamedTuple):
    """A convolution's working arrays, in the order of their use.

    Each 4 is the axis that `_fold` works on. Every phase of the stride has its own channels here.
    """

    quarters: np.ndarray  # (4, y, x and channel), for one frame
    parts: np.ndarray  # the same
    waves: np.ndarray  # (v, 4, frame, channel), for one u
    factors: np.ndarray  # (6, frame, channel), for one u and v
    products: np.ndarray  # (6, frame, filter)
    mixed: np.ndarray  # (v, 4, frame, filter)
    results: np.ndarray  # (4, y, x and filter), for one frame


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
def _scatter(pixels: np.ndarray, fixed: Fixed, out: np.ndarray) -> None:
    for pixel, place in enumerate(fixed.places):
        if place >= 0:
            start = np.uint64(pixel * fixed.pixel_size)  # unsigned, or Numba would test for negative indices
            for channel in range(np.uint64(fixed.channels)):
                out[np.uint64(place) + channel] = pixels[start + channel]


@cached_njit(_nrt=False)
def _fold(quarters: np.ndarray, out: np.ndarray) -> None:
    """Four mirrored quarters to the parts that are even or odd along each axis, and also back."""
    for row in range(quarters.shape[1]):
        for i in range(min(quarters.shape[2], out.shape[2])):
            a, b, c, d = quarters[0, row, i], quarters[1, row, i], quarters[2, row, i], quarters[3, row, i]
            out[0, row, i], out[1, row, i] = (a + b) + (c + d), (a - b) + (c - d)
            out[2, row, i], out[3, row, i] = (a + b) - (c + d), (a - b) - (c - d)


@cached_njit(STAMP)
def _transform_columns(waves: np.ndarray, parts: np.ndarray, out: np.ndarray, width: int) -> None:
    """Cosines for the two parts that are even from top to bottom, and sines for the odd ones."""
    multiply(waves[0], parts[:2, :, :width], out[:2, :, :width])
    multiply(waves[1], parts[2:, :, :width], out[2:, :, :width])


@cached_njit(_nrt=False)
def _rounded_for(value: np.float32, destination: np.ndarray) -> np.float32:
    """To the nearest integer if it goes into int16, where storing alone would round toward zero."""
    return np.rint(value) if isinstance(destination.flat[0], np.int16) else value


@cached_njit(_nrt=False)
def _spread(waves: np.ndarray, count: int, out: np.ndarray) -> None:
    """Products of cosines and sines to a + b, a and b, where a + bi is at (u, v) and then at (u, −v)."""
    for i in range(count):
        cc, cs, sc, ss = waves[0, i], waves[1, i], waves[2, i], waves[3, i]
        factors = (cc - cs - sc - ss, cc - ss, -cs - sc, cc + cs - sc + ss, cc + ss, cs - sc)
        for term in range(6):
            out[term, i] = _rounded_for(factors[term], out)


@cached_njit(_nrt=False)
def _gather(products: np.ndarray, count: int, out: np.ndarray) -> None:
    """Gauss's products for (a + bi)(c + di), which are (a + b)c, a(d − c) and b(c + d), back to waves."""
    for i in range(count):
        p, q, r = products[0, i], products[1, i], products[2, i]
        s, t, u = products[3, i], products[4, i], products[5, i]
        out[0, i], out[1, i] = p - r + s - u, -p - q + s + t
        out[2, i], out[3, i] = -p - q - s - t, -p + r + s - u


@cached_njit(STAMP)
def _mix(count: int, u: int, fixed: Fixed, scratch: Scratch) -> None:
    """Channels to filters at each v of one u: from `scratch.waves` to `scratch.mixed`."""
    terms, panels, matrix = fixed.terms[u], fixed.panels, fixed.terms[:u].sum()
    (_, frames, filters), channels = scratch.products.shape, scratch.factors.shape[2]
    waves, mixed = scratch.waves.reshape(len(terms), 4, -1), scratch.mixed.reshape(len(terms), 4, -1)
    factors, products = scratch.factors.reshape(6, -1), scratch.products.reshape(6, -1)
    words = scratch.factors.view(panels.dtype)
    left, lone = words[:, :count, : panels.shape[2]], words.reshape(6, -1)
    out = scratch.products.reshape(6, frames, -1, LANES).transpose(0, 2, 1, 3)[:, :, :count]
    kept = 3 * len(fixed.lone_panels) // len(panels)  # of each three matrices
    for v, needed in enumerate(terms):
        _spread(waves[v], count * channels, factors)
        if count == 1:
            multiply_complex(lone, needed, fixed.lone_panels[matrix // 3 * kept :], products)
        else:
            for term in range(needed):
                multiply(left[term], panels[matrix + term], out[term])
        matrix += needed
        products[needed:, : count * filters] = 0
        _gather(products, count * filters, mixed[v])


@cached_njit()
def _by_position(rooms: np.ndarray, fixed: Fixed, positions: int, depth: int) -> np.ndarray:
    """Half-transformed frames as (frame, 4, u, x, depth)."""
    rows, row_bytes = len(fixed.terms), 4 * fixed.row_size
    strides = (rooms.strides[0], rows * row_bytes, row_bytes, 4 * depth, 4)
    return as_strided(rooms, (len(rooms), 4, rows, positions, depth), strides)


@cached_njit(STAMP)
def convolve(rooms: np.ndarray, fixed: Fixed, scratch: Scratch) -> None:
    """Replace the picture in each row of `rooms` by tanh of its convolution.

    Each stage overwrites the last, and takes one u at a time, so that the work stays in the cache.
    """
    count, (_, rows, half_in), half_out = len(rooms), fixed.forward.shape, fixed.inverse.shape[1]
    channels, filters, size = scratch.waves.shape[3], scratch.mixed.shape[3], 4 * rows * fixed.row_size
    for frame in range(count):
        _scatter(rooms[frame], fixed, scratch.quarters.reshape(-1))
        _fold(scratch.quarters, scratch.parts)
        spectrum = rooms[frame, :size].reshape(4, rows, -1)
        _transform_columns(fixed.forward, scratch.parts, spectrum, half_in * channels)

    before = _by_position(rooms, fixed, half_in, channels)
    after = _by_position(rooms, fixed, half_out, filters)
    waves, mixed = scratch.waves.transpose(1, 2, 0, 3), scratch.mixed.transpose(1, 2, 0, 3)
    for u in range(rows):
        for part in range(4):
            multiply(fixed.forward[part % 2], before[:, part, u], waves[part, :count])
        _mix(count, u, fixed, scratch)
        for part in range(4):
            multiply(fixed.inverse[part % 2], mixed[part, :count], after[:, part, u])

    for frame in range(count):
        spectrum, out = rooms[frame, :size].reshape(4, rows, -1), rooms[frame, : 4 * half_out**2 * filters]
        _transform_columns(fixed.inverse, spectrum, scratch.results, half_out * filters)
        _fold(scratch.results, out.reshape(4, half_out, -1))
        tanh_in_place(out)


@cached_njit(STAMP)
def dense(
    rooms: np.ndarray,
    size: int,
    scales: np.ndarray,
    panels: np.ndarray,
    piece: np.ndarray,
    partial: np.ndarray,
) -> np.ndarray:
    """tanh of `rooms[:, :size]` times a matrix, whose rows are cut into blocks that fit the cache."""
    (input_scale, output_scale), depth = scales, piece.shape[1]
    total = np.zeros(partial.size, np.float32)
    for block in range(len(panels)):
        for frame in range(len(rooms)):
            source = rooms[frame, block * depth : min((block + 1) * depth, size)]
            for index in range(len(source)):
                piece[frame, index] = _rounded_for(source[index] * input_scale, piece)
        multiply(piece.view(panels.dtype), panels[block], partial.transpose(1, 0, 2))
        total += partial.reshape(-1)
    total /= output_scale
    tanh_in_place(total)
    return total.reshape(len(rooms), -1)
