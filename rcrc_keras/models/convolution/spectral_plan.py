"""A strided convolution rewritten as five real matrix products in the frequency domain."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from scipy import fft

from rcrc_keras.models.convolution.fourier import fast_period


@dataclass(frozen=True)
class SpectralPlan:
    """The geometry of one square convolution.

    Splitting the input into its stride² phases leaves a stride-1 convolution over `cells` × `cells`
    positions. That one is circular over `period` positions, the fewest at which nothing wraps around.
    """

    size: int
    kernel_size: int
    stride: int
    padding: str

    @property
    def cells(self) -> int:
        return -(-self.size // self.stride)

    @property
    def outputs(self) -> int:
        return self.cells if self.padding == "same" else (self.size - self.kernel_size) // self.stride + 1

    @property
    def taps(self) -> np.ndarray:
        """The input offset of each kernel element, with TensorFlow's split of the padding."""
        missing = max((self.outputs - 1) * self.stride + self.kernel_size - self.size, 0)
        return np.arange(self.kernel_size) - missing // 2

    @property
    def period(self) -> int:
        first, last = self.taps[[0, -1]] // self.stride
        return int(max(self.cells - first, self.outputs + last))

    @property
    def rows(self) -> int:
        """The spectrum of a real picture is symmetric, so half of its rows are enough."""
        return self.period // 2 + 1

    def mixing_size(self, channels: int, filters: int) -> int:
        return 4 * self.rows * self.period * self.stride**2 * channels * filters

    def direct_cost(self, channels: int, filters: int) -> int:
        """The multiplications of the plain convolution."""
        return (self.outputs * self.kernel_size) ** 2 * channels * filters

    def cost(self, channels: int, filters: int) -> int:
        """The multiplications of the five products."""

        def transform(side: int) -> int:
            return 2 * self.rows * side * (side + 2 * self.period)

        forward = self.stride**2 * channels * transform(self.cells)
        return forward + self.mixing_size(channels, filters) + filters * transform(self.outputs)

    def transforms(self) -> list[np.ndarray]:
        """The DFT down the rows and along the columns, then its inverse along the columns and the rows."""
        waves = np.exp(-2j * np.pi * np.outer(range(self.period), range(self.period)) / self.period)
        forward, inverse = waves[:, : self.cells], waves[: self.outputs].conj() / self.period
        row_numbers = np.arange(self.rows)
        twice = np.where((row_numbers == 0) | (2 * row_numbers == self.period), 1, 2)
        down, up = forward[: self.rows], (inverse[:, : self.rows] * twice).conj()
        return [
            np.stack([down.real, down.imag], 1).reshape(-1, self.cells),
            _as_blocks(forward).transpose(1, 0, 2, 3).reshape(2 * self.period, -1),
            _as_blocks(inverse).transpose(0, 1, 3, 2).reshape(-1, 2 * self.period),
            np.stack([up.real, up.imag], 2).reshape(self.outputs, -1),
        ]

    def spectrum(self, kernel: np.ndarray) -> np.ndarray:
        """(rows, period, phases × channels, filters): a complex matrix for each frequency."""
        shift, phase = np.divmod(self.taps, self.stride)
        cell = -shift % self.period  # negated, because Conv2D correlates
        channels, filters = kernel.shape[2:]
        spread = np.zeros((self.period, self.period, self.stride, self.stride, channels, filters), np.float32)
        np.add.at(spread, (cell[:, None], cell, phase[:, None], phase), kernel)
        return fft.rfftn(spread, axes=(1, 0)).reshape(self.rows, self.period, -1, filters)

    def mixing(self, kernel: np.ndarray) -> np.ndarray:
        """For each frequency, the real matrix from (part, phase, channel) to (part, filter)."""
        filters = kernel.shape[-1]
        spectrum = self.spectrum(kernel).reshape(self.rows * self.period, -1, filters)
        return _as_blocks(spectrum.swapaxes(1, 2)).reshape(len(spectrum), 2 * filters, -1)


class FastPlan(SpectralPlan):
    """With a period that suits a fast Fourier transform, and so may be a little longer."""

    @classmethod
    def of(cls, plan: SpectralPlan) -> Self:
        return cls(*astuple(plan))

    @property
    def period(self) -> int:
        return fast_period(super().period)


def _as_blocks(matrix: np.ndarray) -> np.ndarray:
    """Complex (..., out, in) as real (..., part, out, part, in), which acts on (real, imaginary) parts."""
    real, imaginary = matrix.real, matrix.imag
    return np.stack([np.stack([real, -imaginary], -2), np.stack([imaginary, real], -2)], -4)
