"""A visual model's weights, run by Numba on the processor, in float32 or with rounded products."""

from collections.abc import Iterator
from threading import Lock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rcrc_keras.models.convolution import cpu_kernels
from rcrc_keras.models.convolution.activation import EXACT, ROUGH
from rcrc_keras.models.convolution.codelets import whole_widths
from rcrc_keras.models.convolution.cpu_layers import MAX_FRAMES, Convolution, Dense, depth_of, groups, in_rows
from rcrc_keras.models.convolution.spectral_plan import FastPlan, SpectralPlan
from rcrc_keras.models.small_products import TILE_ROWS, Linear, aligned_zeros, whole_lanes

MAX_NUMBERS = 50_000_000  # in one layer's matrices, or in its working memory
MAX_COST = 2  # these kernels win even where the plans' cost is this many times that of plain convolutions
WHITE = 255


def is_worthwhile(
    shape: tuple[int, int, int], layers: list[tuple[SpectralPlan, int, int]], features: int
) -> bool:
    """`layers` has each plan, channels and filters. Padding to whole lanes makes narrow layers dear."""
    excess, sizes, flat, pixel_size = 0, [], int(np.prod(shape)), shape[2]
    for plan, channels, filters in layers:
        fast, outputs = FastPlan.of(plan), whole_lanes(filters)
        excess += plan.cost(channels, outputs) - MAX_COST * plan.direct_cost(channels, filters)
        scratch = TILE_ROWS * fast.rows**2 * max(6 * depth_of(plan, pixel_size), 4 * outputs)
        sizes += [fast.mixing_size(pixel_size, outputs), scratch]
        pixel_size = whole_widths(filters)
        flat = plan.outputs**2 * pixel_size
    return excess <= 0 and max([*sizes, flat * max(whole_lanes(features), MAX_FRAMES)]) <= MAX_NUMBERS


def check_pictures(pictures: np.ndarray, shape: tuple[int, ...]) -> None:
    """The kernels check no bounds."""
    if pictures.shape[1:] != shape or pictures.dtype != np.uint8:
        raise ValueError(f"Expected uint8 pictures of {shape}, got {pictures.dtype} {pictures.shape}.")


class CpuVisual:
    """uint8 pictures (n, size, size, channels) to (n, features). A frame's features do not depend on n."""

    def __init__(
        self, plans: list[SpectralPlan], kernels: list[np.ndarray], dtype: type, typical: np.ndarray
    ) -> None:
        """`kernels` has each convolution's weights and then the dense layer's. They are copied.

        Rounding costs least on pictures that are like `typical`, which may as well be black in float32.
        """
        self._shape, centre = typical.shape, typical.astype(np.float32)
        self._centre, pixel_size = centre.reshape(len(centre), -1), typical.shape[2]
        *convolutions, dense = (kernels[0] / np.float32(WHITE), *kernels[1:])
        self._layers, levels = [], []
        for plan, kernel in zip(plans, convolutions, strict=True):
            self._layers.append(Convolution(FastPlan.of(plan), kernel, pixel_size, dtype))
            zeros = np.zeros((plan.outputs, plan.outputs, kernel.shape[3]), np.float32)
            bias = convolved(centre, plan, kernel) if centre.any() else zeros
            centre, pixel_size = np.tanh(bias), self._layers[-1].pixel_size
            levels.append((bias, centre))
        by_unit = dense.T.reshape(-1, *centre.shape)
        by_unit = in_rows(by_unit, pixel_size) if plans else by_unit
        self._dense = Dense(by_unit.reshape(len(by_unit), -1).T, centre.ravel() @ dense, EXACT, dtype)
        pitches = [*(layer.intake.pitch for layer in self._layers[1:]), by_unit.shape[2]]
        self._outlets = [
            layer.outlet(*level, pitch, ROUGH if dtype is np.int8 else EXACT)
            for layer, level, pitch in zip(self._layers, levels, pitches, strict=False)
        ]
        self._half = aligned_zeros(max((layer.half_size for layer in self._layers), default=0))
        self._lock = Lock()  # the layers reuse their memory

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        check_pictures(pictures, self._shape)
        features = np.empty((len(pictures), self._dense.units), np.float32)
        with self._lock:
            for part in groups(len(pictures), MAX_FRAMES):
                features[part] = self._one_pass(pictures[part])
        return features

    def _one_pass(self, pictures: np.ndarray) -> np.ndarray:
        rows = self._dense.rows[: len(pictures)]
        if self._layers:
            for part in self._mixed(len(self._layers) - 1, pictures):
                cpu_kernels.leave(self._outlets[-1], self._half, rows[part])
        else:
            np.subtract(
                pictures.reshape(len(rows), -1), self._centre.ravel(), out=rows[:, : self._centre.size]
            )
        return self._dense(len(rows))

    def _mixed(self, number: int, pictures: np.ndarray) -> Iterator[slice]:
        """Each group of the pictures, while that layer holds its mixed waves."""
        layer, half = self._layers[number], self._half
        for group in groups(len(pictures), layer.frames):
            count = group.stop - group.start
            if number:
                for part in self._mixed(number - 1, pictures[group]):
                    cpu_kernels.hand_on(
                        self._outlets[number - 1], layer.intake, part.start, part.stop, count, half
                    )
            else:
                rows = np.ascontiguousarray(pictures[group]).reshape(count, *self._centre.shape)
                cpu_kernels.enter(rows, self._centre, layer.intake, half)
            layer.mix(count)
            yield group


class DirectVisual:
    """The same by plain convolutions, for small kernels on large pictures, where transforms do not pay."""

    def __init__(self, plans: list[SpectralPlan], kernels: list[np.ndarray]) -> None:
        *convolutions, dense = kernels
        self._layers, self._dense = list(zip(plans, convolutions, strict=True)), Linear(dense)
        self._sizes = dense.shape

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        features = np.empty((len(pictures), self._sizes[1]), np.float32)
        for part in groups(len(pictures), max(MAX_NUMBERS // self._sizes[0], 1)):
            features[part] = np.tanh(self._dense(np.array([self._maps(x).ravel() for x in pictures[part]])))
        return features

    def _maps(self, picture: np.ndarray) -> np.ndarray:
        x = picture / np.float32(WHITE)
        for plan, kernel in self._layers:
            x = np.tanh(convolved(x, plan, kernel))
        return x


def convolved(maps: np.ndarray, plan: SpectralPlan, kernel: np.ndarray) -> np.ndarray:
    """One frame, by the definition."""
    maps = np.pad(maps, [(-plan.taps[0], plan.kernel_size)] * 2 + [(0, 0)])
    windows = sliding_window_view(maps, kernel.shape[:3])[:: plan.stride, :: plan.stride, 0]
    windows = windows[: plan.outputs, : plan.outputs]
    strips = groups(plan.outputs, max(MAX_NUMBERS // windows[0].size, 1))
    return np.concatenate([np.tensordot(windows[strip], kernel, 3) for strip in strips])
