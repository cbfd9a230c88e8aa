"""A visual model's weights, run by Numba on the processor, in float32 or with int16 products."""

from threading import Lock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rcrc_keras.models.convolution.cpu_layers import MAX_FRAMES, Convolution, Dense, groups
from rcrc_keras.models.convolution.spectral_plan import SpectralPlan
from rcrc_keras.models.small_products import LANES, Linear, aligned_zeros, whole_lanes

MAX_NUMBERS = 50_000_000  # in one layer's matrices, or in its working memory
MAX_COST = 2  # these kernels win even where the plans' cost is this many times that of plain convolutions
WHITE = 255


def is_worthwhile(
    shape: tuple[int, int, int], layers: list[tuple[SpectralPlan, int, int]], features: int
) -> bool:
    """`layers` has each plan, channels and filters. Padding to whole lanes makes narrow layers dear."""
    excess, sizes, flat = 0, [], int(np.prod(shape))
    for plan, channels, filters in layers:
        inputs, outputs = whole_lanes(plan.stride**2 * channels), whole_lanes(filters)
        excess += plan.cost(channels, outputs) - MAX_COST * plan.direct_cost(channels, filters)
        sizes += [plan.mixing_size(channels, outputs), MAX_FRAMES * plan.period**2 * max(inputs, outputs)]
        flat = plan.outputs**2 * outputs
    return excess <= 0 and max([*sizes, flat * whole_lanes(features)]) <= MAX_NUMBERS


class CpuVisual:
    """uint8 pictures (n, size, size, channels) to (n, features). A frame's features do not depend on n."""

    def __init__(
        self, shape: tuple[int, int, int], plans: list[SpectralPlan], kernels: list[np.ndarray], dtype: type
    ) -> None:
        """`kernels` has each convolution's weights and then the dense layer's. They are copied."""
        self._shape = side, _, pixel_size = shape
        *convolutions, dense = (kernels[0] / np.float32(WHITE), *kernels[1:])
        order, largest = np.arange(side**2).reshape(side, side), WHITE
        self._convolutions = []
        for plan, kernel in zip(plans, convolutions, strict=True):
            layer = Convolution(plan, kernel, order, pixel_size, largest, dtype)
            order, pixel_size, largest = layer.order, layer.pixel_size, 1
            self._convolutions.append(layer)
        self._dense = Dense(layer.rows_for_output(dense) if plans else dense, largest, dtype)
        room = max([int(np.prod(shape)), *(layer.room for layer in self._convolutions)])
        self._rooms = aligned_zeros(MAX_FRAMES, whole_lanes(room) + LANES)
        self._lock = Lock()  # the layers reuse their memory

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        if pictures.shape[1:] != self._shape or pictures.dtype != np.uint8:  # the kernels check no bounds
            raise ValueError(
                f"Expected uint8 pictures of {self._shape}, got {pictures.dtype} {pictures.shape}."
            )
        features = np.empty((len(pictures), self._dense.units), np.float32)
        with self._lock:
            for part in groups(len(pictures), MAX_FRAMES):
                features[part] = self._one_pass(pictures[part])
        return features

    def _one_pass(self, pictures: np.ndarray) -> np.ndarray:
        rooms = self._rooms[: len(pictures)]
        rooms[:, : pictures[0].size] = pictures.reshape(len(rooms), -1)
        for convolution in self._convolutions:
            convolution(rooms)
        return self._dense(rooms)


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
            x = np.pad(x, [(-plan.taps[0], plan.kernel_size)] * 2 + [(0, 0)])
            windows = sliding_window_view(x, kernel.shape[:3])[:: plan.stride, :: plan.stride, 0]
            windows = windows[: plan.outputs, : plan.outputs]
            strips = groups(plan.outputs, max(MAX_NUMBERS // windows[0].size, 1))
            x = np.tanh(np.concatenate([np.tensordot(windows[strip], kernel, 3) for strip in strips]))
        return x
