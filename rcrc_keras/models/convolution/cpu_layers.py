"""A convolution and a dense layer, laid out for `cpu_kernels`.

`dtype` is that of the large products: float32, int16 or int8. Each layer is given only how its input differs
from a fixed centre, so that rounding spends its few bits on what varies. Its `bias` is the centre's share.
"""

import numpy as np

from rcrc_keras.models.convolution import cpu_kernels
from rcrc_keras.models.convolution.activation import Curve
from rcrc_keras.models.convolution.codelets import codelet, whole_widths
from rcrc_keras.models.convolution.spectral_plan import SpectralPlan
from rcrc_keras.models.lanes import LANES
from rcrc_keras.models.rounding import rounded
from rcrc_keras.models.small_products import TILE_ROWS, aligned_zeros, as_panels, whole_lanes

MAX_FRAMES = 72  # in one pass
DENSE_BLOCK = 256  # rows


def groups(count: int, at_most: int) -> list[slice]:
    number = -(-count // at_most)
    return [slice(count * index // number, count * (index + 1) // number) for index in range(number)]


def padded(array: np.ndarray, *sizes: int) -> np.ndarray:
    """With zeros after its last axes, up to these sizes."""
    result = aligned_zeros(*array.shape[: -len(sizes)], *sizes)
    result[tuple(map(slice, array.shape))] = array
    return result


def in_rows(maps: np.ndarray, pixel_size: int) -> np.ndarray:
    """(…, y, x, channel) as (…, y, whole lanes)."""
    rows = padded(maps, pixel_size).reshape(*maps.shape[:-2], -1)
    return padded(rows, whole_lanes(rows.shape[-1]))


def depth_of(plan: SpectralPlan, pixel_size: int) -> int:
    """The numbers in one cell of the stride's phases, with their padding."""
    return whole_lanes(plan.stride * whole_widths(plan.stride * pixel_size))


def _factor_type(dtype: type) -> type:
    return np.uint8 if dtype is np.int8 else dtype


def _interleaved(*stacks: np.ndarray) -> np.ndarray:
    return np.stack(stacks, 1).reshape(-1, *stacks[0].shape[1:])


class Convolution:
    """Pixels have `pixel_size` numbers on the way in, and `self.pixel_size` on the way out."""

    def __init__(self, plan: SpectralPlan, kernel: np.ndarray, pixel_size: int, dtype: type) -> None:
        self._plan, self.pixel_size = plan, whole_widths(kernel.shape[3])
        self._filters, depth = whole_lanes(kernel.shape[3]), depth_of(plan, pixel_size)
        rows, stride, run = plan.rows, plan.stride, plan.stride * pixel_size
        # Spare lanes keep rows from lying a power of two apart, where they evict each other.
        pitch = whole_lanes(plan.cells * run) + LANES
        self.half_size = 2 * rows * max(stride * pitch, whole_lanes(plan.outputs * self.pixel_size) + LANES)

        has_mirror = 2 * np.arange(rows) % plan.period != 0
        is_pair = has_mirror[:, None] & has_mirror
        u, v, sign = np.nonzero(np.stack([np.ones_like(is_pair), is_pair], 2))
        spectrum = plan.spectrum(kernel)[u, np.where(sign, -v, v)]
        c, d = (self._by_phase(part, pixel_size, depth) for part in (spectrum.real, spectrum.imag))
        matrices, limits = rounded(_interleaved(c, d - c, c + d), dtype)  # Gauss's three
        panels = as_panels(matrices)
        # More frames share the reading of the matrices, so take as many as fill the same room in the cache.
        frame_bytes = rows**2 * (6 * depth * matrices.itemsize + 4 * 4 * self._filters)
        self.frames = frames = min(TILE_ROWS * -(-panels.nbytes // (TILE_ROWS * frame_bytes)), MAX_FRAMES)

        self.intake = cpu_kernels.Intake(
            down=codelet(plan.cells, plan.period, stride * pitch, stride * pitch),
            along=codelet(plan.cells, plan.period, run, depth),
            stride=stride,
            run=whole_widths(run),
            pitch=pitch,
            picture=aligned_zeros(plan.cells * stride * pitch),
            waves=aligned_zeros(2, rows, 2, depth),
            limits=limits,
            factors=aligned_zeros(rows**2 * frames * 6 * depth, dtype=_factor_type(dtype)),
            units=np.ones((frames, rows, rows), np.float32),
        )
        # A frequency stands for its conjugate too, unless it is its own.
        shares = 1 + (has_mirror[:, None] | has_mirror)
        self._mixing = cpu_kernels.Mixing(
            terms=3 + 3 * is_pair,
            gains=(shares * limits.unit / plan.period**2).astype(np.float32),
            panels=panels,
            lone_panels=as_panels(_interleaved(c, d)) if dtype is np.float32 else panels,
            words=self.intake.factors.reshape(-1, depth).view(panels.dtype),
            products=aligned_zeros(6 * frames, self._filters),
        )
        self._mixed = aligned_zeros(frames, 2 * rows, 2 * rows, self._filters)

    def _by_phase(self, matrices: np.ndarray, pixel_size: int, depth: int) -> np.ndarray:
        """Their rows, from (phase, channel) to the padded order of the intake's waves."""
        count, stride, filters = len(matrices), self._plan.stride, matrices.shape[2]
        channels = matrices.shape[1] // stride**2
        phase_y, phase_x, channel = np.indices((stride, stride, channels)).reshape(3, -1)
        result = np.zeros((count, depth, filters), np.float32)
        result[:, phase_y * whole_widths(stride * pixel_size) + phase_x * pixel_size + channel] = matrices
        return result

    def outlet(self, bias: np.ndarray, centre: np.ndarray, pitch: int, curve: Curve) -> cpu_kernels.Outlet:
        """Into maps whose rows lie `pitch` apart. `bias` and `centre` are (y, x, filter)."""
        side, period, size = self._plan.outputs, self._plan.period, self.pixel_size
        along = codelet(side, period, self._filters, size, is_back=True)
        down = codelet(side, period, whole_lanes(side * size) + LANES, pitch, is_back=True)
        bias, centre = (in_rows(maps, size) for maps in (bias, centre))
        return cpu_kernels.Outlet(along, down, size, pitch, self._mixed, bias, centre, curve)

    def mix(self, count: int) -> None:
        cpu_kernels.mix(count, self._mixing, self.intake.units, self._mixed)


class Dense:
    """It reads its frames from `rows`."""

    def __init__(self, kernel: np.ndarray, bias: np.ndarray, curve: Curve, dtype: type) -> None:
        (inputs, self.units), self._curve = kernel.shape, curve
        blocks = np.pad(kernel, ((0, -inputs % DENSE_BLOCK), (0, 0))).reshape(-1, DENSE_BLOCK, self.units)
        matrices, self._limits = rounded(blocks, dtype)
        self._panels, self._bias = as_panels(matrices), padded(bias, whole_lanes(self.units))
        self.rows = aligned_zeros(MAX_FRAMES, len(blocks) * DENSE_BLOCK + LANES)
        self._piece = aligned_zeros(MAX_FRAMES, DENSE_BLOCK, dtype=_factor_type(dtype))
        self._partial = aligned_zeros(MAX_FRAMES, self._panels.shape[1], LANES)

    def __call__(self, count: int) -> np.ndarray:
        fixed, scratch = (
            (self._limits, self._panels, self._bias, self._curve),
            (self._piece[:count], self._partial[:count]),
        )
        return cpu_kernels.dense(self.rows[:count], *fixed, *scratch)[:, : self.units]
