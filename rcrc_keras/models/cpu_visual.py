"""A visual model's weights, run by Numba on the processor: the function of the Keras model, only faster."""

from threading import Lock

import numpy as np

from rcrc_keras.models import cpu_kernels
from rcrc_keras.models.small_products import LANES, aligned_zeros, as_panels, whole_lanes
from rcrc_keras.models.spectral_plan import SpectralPlan

MAX_FRAMES = 48  # in one pass
# A layer whose matrices stay in the cache has no need to share them widely, and keeps its spectrum there too.
CACHED_BYTES, FEW_FRAMES = 8_000_000, 16
DENSE_BLOCK = 256  # rows
MAX_NUMBERS = 50_000_000  # in one layer's matrices, or in its working memory
MAX_COST = 2  # these kernels win even where the plans' cost is this many times that of plain convolutions

# The four products of cosines and sines, (cc, cs, sc, ss), to the real and imaginary parts at the
# frequencies (u, v) and (u, −v).
_TO_COMPLEX = np.array([[1, 0, 0, -1], [0, -1, -1, 0], [1, 0, 0, 1], [0, 1, -1, 0]])
# Gauss's three products for (a + bi)(c + di): (a + b)c, a(d − c) and b(c + d).
_SPREAD = (np.kron(np.eye(2), [[1, 1], [1, 0], [0, 1]]) @ _TO_COMPLEX).astype(np.float32)
_GATHER = (_TO_COMPLEX.T @ np.kron(np.eye(2), [[1, 0, -1], [1, 1, 0]])).astype(np.float32)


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
    """A matrix for each (u, sign of v, Gauss product, v) that is needed, and which those are."""
    spectrum, numbers = plan.spectrum(kernel), np.arange(plan.rows)
    has_mirror = 2 * numbers % plan.period != 0
    # Each frequency also stands for its conjugate, unless it is its own.
    shares = np.stack([1 + (has_mirror[:, None] | has_mirror), 2 * (has_mirror[:, None] & has_mirror)], 1)
    shift = 2j * np.pi * (_half(plan.outputs) - _half(plan.cells)) / plan.period  # between the two centres
    matrices = []
    for row, sign in np.ndindex(plan.rows, 2):
        needed = np.flatnonzero(shares[row, sign])
        columns = -needed if sign else needed
        scale = shares[row, sign, needed] * np.exp(shift * (row + columns)) / plan.period**2
        weights = spectrum[row, columns] * scale[:, None, None].astype(np.complex64)
        matrices += [weights.real, weights.imag - weights.real, weights.real + weights.imag]
    return as_panels(np.concatenate(matrices)), (shares > 0).repeat(3, axis=1).reshape(plan.rows, -1)


class _Convolution:
    """On (frames, pixels, channels). An `order` gives the index of the pixel at each row and column."""

    def __init__(self, plan: SpectralPlan, kernel: np.ndarray, order: np.ndarray) -> None:
        self._channels, filters = kernel.shape[2:]
        inputs, outputs = whole_lanes(plan.stride**2 * self._channels), whole_lanes(filters)
        rows, half_in, half_out = plan.rows, _half(plan.cells), _half(plan.outputs)
        cell, phase = np.divmod(np.arange(plan.size), plan.stride)
        places = np.full(order.max() + 1, -1)
        places[order] = _quartered(plan.cells)[cell[:, None], cell] * inputs
        places[order] += (phase[:, None] * plan.stride + phase) * self._channels
        forward, inverse = _waves(plan, half_in), _waves(plan, half_out).swapaxes(1, 2).copy()
        panels, used = _mixing(plan, kernel)
        self._fixed = (places, forward, _SPREAD, panels, used, _GATHER, inverse)
        self._group = FEW_FRAMES if panels.nbytes < CACHED_BYTES else MAX_FRAMES
        # One spare column keeps rows from lying a power of two apart, where they would evict each other.
        for_each_frame = [
            (4, rows, half_in + 1, inputs),
            (4, rows, inputs),
            (6 * rows, inputs),
            (6 * rows, outputs),
            (4, rows, outputs),
            (4, rows, half_out + 1, outputs),
        ]
        self._memory = (
            aligned_zeros(4, half_in, half_in * inputs),
            aligned_zeros(4, half_in, half_in * inputs + LANES),
            aligned_zeros(4, half_out, half_out * outputs + LANES),
            *(aligned_zeros(self._group, *shape) for shape in for_each_frame),
        )
        self._out = aligned_zeros(MAX_FRAMES, 4 * half_out**2, outputs)
        self.order = _quartered(plan.outputs)

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        for group in _groups(len(pictures), self._group):
            cpu_kernels.convolve(pictures[group], self._channels, self._fixed, self._memory, self._out[group])
        return self._out[: len(pictures)]

    def rows_for_output(self, dense: np.ndarray) -> np.ndarray:
        """A matrix for Keras's flattened maps, rearranged for ours."""
        by_pixel = dense.reshape(self.order.size, -1, dense.shape[1])
        rearranged = np.zeros((*self._out.shape[1:], dense.shape[1]), np.float32)
        rearranged[self.order.ravel(), : by_pixel.shape[1]] = by_pixel
        return rearranged.reshape(-1, dense.shape[1])


def _groups(count: int, largest: int) -> list[slice]:
    number = -(-count // largest)
    return [slice(count * index // number, count * (index + 1) // number) for index in range(number)]


def is_worthwhile(
    shape: tuple[int, int, int], layers: list[tuple[SpectralPlan, int, int]], features: int
) -> bool:
    """`layers` has each plan, channels and filters. Padding to whole lanes makes narrow layers dear."""
    excess, sizes, flat = 0, [], int(np.prod(shape))
    for plan, channels, filters in layers:
        inputs, outputs = whole_lanes(plan.stride**2 * channels), whole_lanes(filters)
        excess += plan.cost(channels, outputs) - MAX_COST * plan.direct_cost(channels, filters)
        sizes += [plan.mixing_size(channels, outputs), MAX_FRAMES * plan.period**2 * (inputs + 2 * outputs)]
        flat = plan.outputs**2 * outputs
    return excess <= 0 and max([*sizes, flat * whole_lanes(features)]) <= MAX_NUMBERS


class CpuVisual:
    """uint8 pictures (n, size, size, channels) to (n, features). A frame's features do not depend on n."""

    def __init__(
        self, shape: tuple[int, int, int], plans: list[SpectralPlan], kernels: list[np.ndarray]
    ) -> None:
        """`kernels` has each convolution's weights and then the dense layer's. They are copied."""
        self._shape = shape
        *convolutions, dense = (kernels[0] / np.float32(255), *kernels[1:])
        self._features = dense.shape[1]
        self._convolutions: list[_Convolution] = []
        for plan, kernel in zip(plans, convolutions, strict=True):
            row_by_row = np.arange(plan.size**2).reshape(plan.size, -1)
            order = self._convolutions[-1].order if self._convolutions else row_by_row
            self._convolutions.append(_Convolution(plan, kernel, order))
        if self._convolutions:
            dense = self._convolutions[-1].rows_for_output(dense)
        dense = np.pad(dense, ((0, -len(dense) % DENSE_BLOCK), (0, 0)))
        self._panels = as_panels(dense.reshape(-1, DENSE_BLOCK, self._features))
        self._memory = (
            aligned_zeros(MAX_FRAMES, DENSE_BLOCK),
            aligned_zeros(MAX_FRAMES, self._panels.shape[1], LANES),
        )
        self._lock = Lock()  # the layers reuse their memory

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        if pictures.shape[1:] != self._shape or pictures.dtype != np.uint8:  # the kernels check no bounds
            raise ValueError(
                f"Expected uint8 pictures of {self._shape}, got {pictures.dtype} {pictures.shape}."
            )
        features = np.empty((len(pictures), self._features), np.float32)
        with self._lock:
            for part in _groups(len(pictures), MAX_FRAMES):
                features[part] = self._one_pass(pictures[part])
        return features

    def _one_pass(self, pictures: np.ndarray) -> np.ndarray:
        x = np.ascontiguousarray(pictures, np.float32).reshape(len(pictures), -1, pictures.shape[-1])
        for convolution in self._convolutions:
            x = convolution(x)
        return cpu_kernels.dense(x.reshape(len(x), -1), self._panels, self._memory)[:, : self._features]
