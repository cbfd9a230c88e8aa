"""The compiled loops of `cpu_layers`. Channels come last, and indices of flat arrays count whole lanes.

u and v are the frequencies along y and x. Each has a cosine and a sine, so a pair has four waves.
"""

from typing import NamedTuple

import numpy as np

from rcrc_keras.compiling import cached_njit, source_stamp
from rcrc_keras.models import lanes, rounding, small_products
from rcrc_keras.models.convolution import activation, codelets
from rcrc_keras.models.convolution.activation import Curve, activate
from rcrc_keras.models.convolution.codelets import transform
from rcrc_keras.models.lanes import LANES, larger, largest_of, load, prefetch, spread, store, sum_of
from rcrc_keras.models.rounding import Limits
from rcrc_keras.models.small_products import PANEL_BYTES, address, multiply, multiply_complex, multiply_panel

STAMP = source_stamp(
    *(str(module.__file__) for module in (lanes, rounding, small_products, activation, codelets))
)
kernel = cached_njit(STAMP, _nrt=False, error_model="numpy", fastmath={"contract", "nnan", "nsz"})
LEAST_SQUARE = np.float32(1e-30)  # of a unit, so that a row of zeros has a finite scale


class Intake(NamedTuple):
    """From a frame's picture to its factors. Every phase of the stride has its own channels there."""

    down: int  # the codelet along y
    along: int  # and along x
    stride: int
    run: int  # numbers in a row of one cell, in whole widths
    pitch: int  # between the rows of the picture
    picture: np.ndarray  # (y, x, channel), flat, with zeros around
    waves: np.ndarray  # (cosine or sine of u, v, cosine or sine of v, channel), for one u
    limits: Limits
    factors: np.ndarray  # (u, v, frame, 6, channel), flat
    units: np.ndarray  # (frame, u, v): what one step of those factors stands for


class Mixing(NamedTuple):
    """From channels to filters, at each frequency."""

    terms: np.ndarray  # (u, v): how many products they need, 3 or 6
    gains: np.ndarray  # (u, v): the factor that those products then take
    panels: np.ndarray  # a matrix for each product
    lone_panels: np.ndarray  # the same for one frame, as `multiply_complex` takes them
    words: np.ndarray  # the intake's factors, as (u and v and frame and 6, word)
    products: np.ndarray  # (frame and 6, filter), for one u and v


class Outlet(NamedTuple):
    """From a frame's mixed waves to its maps."""

    along: int
    down: int
    filters: int  # in whole widths
    pitch: int  # between the rows of the maps
    mixed: np.ndarray  # (frame, u and its cosine or sine, v and its cosine or sine, filter)
    bias: np.ndarray  # (y, x and filter in whole lanes): added before the activation
    centre: np.ndarray  # the same: taken off after it
    curve: Curve


@kernel
def _unit(squared_length: np.float32, largest_square: np.float32, limits: Limits) -> np.float32:
    """The least that keeps a row within the limits."""
    per_length, per_entry = np.float32(1) / limits.length**2, np.float32(1) / limits.entry**2
    return np.sqrt(max(squared_length * per_length, largest_square * per_entry, LEAST_SQUARE))


@cached_njit(STAMP, inline="always")
def _four(waves: np.ndarray, v: int, line: int) -> tuple:
    """cc, cs, sc and ss, where the first letter is u's cosine or sine."""
    lines = waves.shape[3] // LANES
    at, sines = 2 * v * lines + line, 2 * waves.shape[1] * lines
    return load(waves, at), load(waves, at + lines), load(waves, at + sines), load(waves, at + sines + lines)


@kernel
def _spread(intake: Intake, u: int, frame: int, count: int) -> None:
    """Waves to a + b, a and b, where a + bi is at (u, v) and then at (u, −v)."""
    waves, factors, units = intake.waves, intake.factors, intake.units[frame, u]
    rows, lines = len(units), waves.shape[3] // LANES
    if not isinstance(factors[0], np.float32):
        for v in range(rows):
            total = peak = spread(0)
            for line in range(lines):
                cc, cs, sc, ss = _four(waves, v, line)
                energy = cc * cc + cs * cs + sc * sc + ss * ss
                total, peak = total + energy, larger(peak, energy)
            units[v] = _unit(np.float32(2) * sum_of(total), np.float32(4) * largest_of(peak), intake.limits)
    for v in range(rows):
        scale, start = spread(np.float32(1) / units[v]), ((u * rows + v) * count + frame) * 6 * lines
        for line in range(0, 6 * lines, PANEL_BYTES // LANES // factors.itemsize):
            prefetch(factors, start + rows * count * 6 * lines + line)
        for line in range(lines):
            cc, cs, sc, ss = _four(waves, v, line)
            a, minus_b, other_a, other_b, at = cc - ss, cs + sc, cc + ss, cs - sc, start + line
            store(factors, at, (a - minus_b) * scale)
            store(factors, at + lines, a * scale)
            store(factors, at + 2 * lines, minus_b * (spread(0) - scale))
            store(factors, at + 3 * lines, (other_a + other_b) * scale)
            store(factors, at + 4 * lines, other_a * scale)
            store(factors, at + 5 * lines, other_b * scale)


@kernel
def _take_in(intake: Intake, frame: int, count: int, half: np.ndarray) -> None:
    """`half` is room for a picture that has been transformed along y alone."""
    waves, stride, pitch = intake.waves, intake.stride, intake.pitch
    transform(intake.down, intake.picture, 0, half, 0, stride * pitch)
    for u in range(waves.shape[1]):
        for part in range(2):
            for phase in range(stride):
                start, out = (
                    ((2 * u + part) * stride + phase) * pitch,
                    part * waves[0].size + phase * intake.run,
                )
                transform(intake.along, half, start, waves, out, intake.run)
        _spread(intake, u, frame, count)


@kernel
def _give_out(outlet: Outlet, frame: int, half: np.ndarray, maps: np.ndarray) -> None:
    """`maps` is flat, with its rows `outlet.pitch` apart."""
    mixed, (side, width) = outlet.mixed[frame], outlet.bias.shape
    for row in range(len(mixed)):
        transform(outlet.along, mixed, row * mixed[0].size, half, row * (width + LANES), outlet.filters)
    transform(outlet.down, half, 0, maps, 0, side * outlet.filters)
    for y in range(side):
        activate(maps[y * outlet.pitch :], outlet.bias[y], outlet.centre[y], outlet.curve)


@kernel
def enter(pictures: np.ndarray, centre: np.ndarray, intake: Intake, half: np.ndarray) -> None:
    """`pictures` are (frame, y, x and channel)."""
    for frame in range(len(pictures)):
        for y in range(len(centre)):
            line, pixels, middle = intake.picture[y * intake.pitch :], pictures[frame, y], centre[y]
            for x in range(len(pixels)):
                line[x] = np.float32(pixels[x]) - middle[x]
        _take_in(intake, frame, len(pictures), half)


@kernel
def hand_on(outlet: Outlet, intake: Intake, start: int, stop: int, count: int, half: np.ndarray) -> None:
    """As these of the `count` frames that the intake is to hold. Their maps never leave the cache."""
    for frame in range(start, stop):
        _give_out(outlet, frame - start, half, intake.picture)
        _take_in(intake, frame, count, half)


@kernel
def leave(outlet: Outlet, half: np.ndarray, maps: np.ndarray) -> None:
    for frame in range(len(maps)):
        _give_out(outlet, frame, half, maps[frame])


@cached_njit(STAMP, inline="always")
def _multiply_all(mixing: Mixing, first: int, count: int, matrix: int, needed: int) -> None:
    """By their addresses, since making views would take as long as the smallest of these products."""
    panels, words, products = mixing.panels, mixing.words, mixing.products
    for term in range(needed):
        left = address(words) + (first + term) * words.strides[0], 6 * words.strides[0]
        for line in range(panels.shape[1]):
            right = address(panels) + (matrix + term) * panels.strides[0] + line * panels.strides[1]
            out = address(products) + term * products.strides[0] + line * PANEL_BYTES, 6 * products.strides[0]
            ahead = right + panels.strides[0]
            multiply_panel(panels, left, (right, PANEL_BYTES), out, (count, words.shape[1]), ahead)


@cached_njit(STAMP, inline="always")
def _complex(products: np.ndarray, at: int, lines: int) -> tuple:
    """Gauss's three products for (a + bi)(c + di) are (a + b)c, a(d − c) and b(c + d)."""
    shared = load(products, at)
    return shared - load(products, at + 2 * lines), shared + load(products, at + lines)


@kernel
def mix(count: int, mixing: Mixing, units: np.ndarray, mixed: np.ndarray) -> None:
    """From an intake's factors and units to an outlet's waves."""
    products, rows, lines, matrix = mixing.products, len(mixing.terms), mixing.panels.shape[1], 0
    kept = 3 * len(mixing.lone_panels) // len(mixing.panels)  # of each three matrices
    sines, frame_step, zero = 2 * rows * lines, mixed.strides[0] // PANEL_BYTES, spread(0)
    for u, v in np.ndindex(rows, rows):
        needed, first = mixing.terms[u, v], (u * rows + v) * count * 6
        if count == 1:
            lone = mixing.words[first : first + needed]
            multiply_complex(lone, mixing.lone_panels[matrix // 3 * kept :], products)
        else:
            _multiply_all(mixing, first, count, matrix, needed)
        matrix += needed
        for frame in range(count):
            scale = spread(units[frame, u, v] * mixing.gains[u, v])
            for line in range(lines):
                at, to = 6 * frame * lines + line, frame * frame_step + 2 * (u * sines + v * lines) + line
                a, b = _complex(products, at, lines)
                other_a, other_b = _complex(products, at + 3 * lines, lines) if needed == 6 else (zero, zero)
                store(mixed, to, (a + other_a) * scale)
                store(mixed, to + lines, (other_b - b) * scale)
                store(mixed, to + sines, (b + other_b) * (zero - scale))
                store(mixed, to + sines + lines, (other_a - a) * scale)
                for ahead in (2 * lines, 3 * lines, sines + 2 * lines, sines + 3 * lines):
                    prefetch(mixed, to + ahead)


@cached_njit(STAMP, error_model="numpy")
def dense(
    rows: np.ndarray,
    limits: Limits,
    panels: np.ndarray,
    bias: np.ndarray,
    curve: Curve,
    piece: np.ndarray,
    partial: np.ndarray,
) -> np.ndarray:
    """The activation of `rows` times a matrix, whose own rows are cut into blocks that fit the cache."""
    count, lines, columns = len(rows), piece.shape[1] // LANES, panels.shape[1]
    totals, units = np.zeros((count, len(bias)), np.float32), np.ones(count, np.float32)
    for block in range(len(panels)):
        for frame in range(count):
            start = frame * rows.strides[0] // PANEL_BYTES + block * lines
            if not isinstance(piece[0, 0], np.float32):
                total = peak = spread(0)
                for line in range(start, start + lines):
                    square = load(rows, line) * load(rows, line)
                    total, peak = total + square, larger(peak, square)
                units[frame] = _unit(sum_of(total), largest_of(peak), limits)
            scale = spread(np.float32(1) / units[frame])
            for line in range(lines):
                store(piece, frame * lines + line, load(rows, start + line) * scale)
        multiply(piece.view(panels.dtype), panels[block], partial.transpose(1, 0, 2))
        for frame in range(count):
            scale = spread(units[frame] * limits.unit)
            for line in range(frame * columns, (frame + 1) * columns):
                store(totals, line, load(totals, line) + load(partial, line) * scale)
    zeros = np.zeros_like(bias)
    for frame in range(count):
        activate(totals[frame], bias, zeros, curve)
    return totals
