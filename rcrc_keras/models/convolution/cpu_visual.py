"""A visual model's weights, run by Numba on the processor, in float32 or with int16 products."""

from threading import Lock

import numpy as np

from rcrc_keras.models.convolution.cpu_layers import MAX_FRAMES, Convolution, Dense, groups
from rcrc_keras.models.convolution.small_products import LANES, aligned_zeros, whole_lanes
from rcrc_keras.models.convolution.spectral_plan import SpectralPlan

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
