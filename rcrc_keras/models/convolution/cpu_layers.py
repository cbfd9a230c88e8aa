"""A convolution and a dense layer, laid out for `cpu_kernels`.

Both read their frames from `rooms`, which has a row for each. `largest` bounds the numbers in them, and
`dtype` is that of the factors in the large products: float32 or int16.
"""

import numpy as np

from rcrc_keras.models.convolution import cpu_kernels
from rcrc_keras.models.convolution.spectral_plan import SpectralPlan
from rcrc_keras.models.small_products import LANES, aligned_zeros, as_int16, as_panels, whole_lanes

MAX_FRAMES = 48  # in one pass
# A layer whose matrices stay in the cache has no need to share them widely, and keeps its spectrum there too.
CACHED_BYTES, FEW_FRAMES = 6_000_000, 16
DENSE_BLOCK = 256  # rows


def groups(count: int, at_most: int) -> list[slice]:
    number = -(-count // at_most)
    return [slice(count * index // number, count * (index + 1) // number) for index in range(number)]


def _half(side: int) -> int:
    return -(-side // 2)


def _quartered(side: int) -> np.ndarray:
    """Each pixel's place when a square is kept as four quarters, each counted from its own corner."""
    half = _half(side)
    far, offset = np.divmod(np.arange(side), half)
    offset = np.where(far, half - 1 - offset, offset)
    return ((2 * far[:, None] + far) * half + offset[:, None]) * half + offset


def _waves(plan: SpectralPlan, half: int) -> np.ndarray:
    """(cosine or sine, frequency, position). About the centre they are even or odd, so half is enough."""
    angles = 2 * np.pi * np.outer(range(plan.rows), np.arange(half) - half + 0.5) / plan.period
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


def _mixing(plan: SpectralPlan, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A complex matrix for each (u, v, sign of v) that is needed, and the real products at each (u, v)."""
    spectrum, numbers = plan.spectrum(kernel), np.arange(plan.rows)
    has_mirror = 2 * numbers % plan.period != 0
    # Each frequency also stands for its conjugate, unless it is its own.
    shares = np.stack([1 + (has_mirror[:, None] | has_mirror), 2 * (has_mirror[:, None] & has_mirror)], 2)
    shift = 2j * np.pi * (_half(plan.outputs) - _half(plan.cells)) / plan.period  # between the two centres
    u, v, sign = np.nonzero(shares)
    signed = np.where(sign, -v, v)
    scale = shares[u, v, sign] * np.exp(shift * (u + signed)) / plan.period**2
    weights = spectrum[u, signed] * scale[:, None, None].astype(np.complex64)
    return weights, 3 * np.count_nonzero(shares, axis=2)


def _interleaved(*stacks: np.ndarray) -> np.ndarray:
    return np.stack(stacks, 1).reshape(-1, *stacks[0].shape[1:])


class Convolution:
    """`order` gives the index of the input pixel at each row and column, and `self.order` of the output."""

    def __init__(
        self,
        plan: SpectralPlan,
        kernel: np.ndarray,
        order: np.ndarray,
        pixel_size: int,
        largest: int,
        dtype: type,
    ) -> None:
        channels, filters = kernel.shape[2:]
        inputs, outputs = whole_lanes(plan.stride**2 * channels), whole_lanes(filters)
        rows, half_in, half_out = plan.rows, _half(plan.cells), _half(plan.outputs)
        cell, phase = np.divmod(np.arange(plan.size), plan.stride)
        places = np.full(order.max() + 1, -1)
        places[order] = _quartered(plan.cells)[cell[:, None], cell] * inputs
        places[order] += (phase[:, None] * plan.stride + phase) * channels
        forward, inverse = _waves(plan, half_in), _waves(plan, half_out).swapaxes(1, 2).copy()
        weights, terms = _mixing(plan, kernel)
        c, d = weights.real, weights.imag
        matrices = _interleaved(c, d - c, c + d)  # Gauss's three
        if dtype is np.int16:
            crest = np.sqrt(2) * plan.cells  # a factor sums cells² pixels, on waves as high as √2
            matrices, input_scale, output_scale = as_int16(matrices, largest * crest * plan.cells, crest)
            forward *= np.sqrt(input_scale)  # each is applied twice
            inverse /= np.sqrt(output_scale)
        panels = as_panels(matrices)
        lone_panels = panels if dtype is np.int16 else as_panels(_interleaved(c, d))
        # Spare lanes and frames keep rows from lying a power of two apart, where they evict each other.
        row_size = max(half_in * inputs, half_out * outputs) + LANES
        self._fixed = cpu_kernels.Fixed(
            channels, pixel_size, places, forward, terms, panels, lone_panels, inverse, row_size
        )
        self._group = FEW_FRAMES if panels.nbytes < CACHED_BYTES else MAX_FRAMES
        frames = self._group + 1
        self._scratch = cpu_kernels.Scratch(
            quarters=aligned_zeros(4, half_in, half_in * inputs),
            parts=aligned_zeros(4, half_in, half_in * inputs + LANES),
            waves=aligned_zeros(rows, 4, frames, inputs),
            factors=aligned_zeros(6, frames, inputs, dtype=dtype),
            products=aligned_zeros(6, frames, outputs),
            mixed=aligned_zeros(rows, 4, frames, outputs),
            results=aligned_zeros(4, half_out, half_out * outputs + LANES),
        )
        self.order, self.pixel_size, self._pixels = _quartered(plan.outputs), outputs, 4 * half_out**2
        self.room = 4 * rows * row_size

    def __call__(self, rooms: np.ndarray) -> None:
        for group in groups(len(rooms), self._group):
            cpu_kernels.convolve(rooms[group], self._fixed, self._scratch)

    def rows_for_output(self, dense: np.ndarray) -> np.ndarray:
        """A matrix for Keras's flattened maps, rearranged for ours."""
        by_pixel = dense.reshape(self.order.size, -1, dense.shape[1])
        rearranged = np.zeros((self._pixels, self.pixel_size, dense.shape[1]), np.float32)
        rearranged[self.order.ravel(), : by_pixel.shape[1]] = by_pixel
        return rearranged.reshape(-1, dense.shape[1])


class Dense:
    def __init__(self, kernel: np.ndarray, largest: int, dtype: type) -> None:
        self._inputs, self.units = kernel.shape
        padded = np.pad(kernel, ((0, -len(kernel) % DENSE_BLOCK), (0, 0)))
        blocks = padded.reshape(-1, DENSE_BLOCK, self.units)
        blocks, *scales = as_int16(blocks, largest, crest=1) if dtype is np.int16 else (blocks, 1, 1)
        self._scales, self._panels = np.array(scales, np.float32), as_panels(blocks)
        self._piece = aligned_zeros(MAX_FRAMES, DENSE_BLOCK, dtype=dtype)
        self._partial = aligned_zeros(MAX_FRAMES, self._panels.shape[1], LANES)

    def __call__(self, rooms: np.ndarray) -> np.ndarray:
        scratch = self._piece[: len(rooms)], self._partial[: len(rooms)]
        return cpu_kernels.dense(rooms, self._inputs, self._scales, self._panels, *scratch)[:, : self.units]
