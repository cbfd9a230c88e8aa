"""The frozen encoder in Numba. Its 4×4 kernels are too small for Fourier transforms to pay."""

from threading import Lock
from typing import NamedTuple

import numpy as np

from rcrc_keras.compiling import cached_njit, source_stamp
from rcrc_keras.models import lanes, small_products
from rcrc_keras.models.convolution.cpu_visual import WHITE, check_pictures
from rcrc_keras.models.extractors.world.settings import IMAGE_SIZE, STRIDE
from rcrc_keras.models.lanes import LANES, larger, load, spread, store, sum_of
from rcrc_keras.models.rounding import rounded
from rcrc_keras.models.small_products import (
    PANEL_BYTES,
    address,
    aligned_zeros,
    as_panels,
    multiply_panel,
    whole_lanes,
)

STAMP = source_stamp(lanes.__file__, small_products.__file__, versions=f"stride {STRIDE}")
LEAST_ENERGY = np.float32(1e-20)  # so that maps of zeros have a finite scale


class Layer(NamedTuple):
    """A cell is as many pixels of a row as the stride. Words are as in `small_products`."""

    maps: np.ndarray  # the input, flat
    factors: np.ndarray  # the same in the products' type
    words: np.ndarray  # those as (y, word)
    strip: np.ndarray  # (cell, y, word): what a row of outputs reads, each from one stretch of it
    panels: np.ndarray
    coarseness: np.float32  # one step of a factor, as a share of the longest pixel; 0 in float32
    unit: np.float32  # one step of a weight
    bias: np.ndarray
    least: np.float32  # the floor of the outputs
    out: np.ndarray  # (y, x, panel, lane), which is the next layer's input


class CpuEncoder:
    """uint8 pictures to latents, each frame on its own. Filters that are all zeros cost nothing."""

    def __init__(self, kernels: list[np.ndarray], biases: list[np.ndarray], dtype: type) -> None:
        """Each convolution's and then the dense layer's. The products are in float32 or int16."""
        self._shape, self._latents = (IMAGE_SIZE, IMAGE_SIZE, kernels[0].shape[2]), len(biases[-1])
        maps, channels, layers = aligned_zeros(*self._shape), np.ones(self._shape[2], bool), []
        for kernel, bias in zip([kernels[0] / np.float32(WHITE), *kernels[1:]], biases, strict=True):
            if is_dense := kernel.ndim == 2:
                kernel = kernel.reshape(len(maps), len(maps), len(channels), -1)
            filters = kernel.any(axis=(0, 1, 2)) | (bias > 0) | is_dense
            least = float(np.finfo(np.float32).min) if is_dense else 0
            layers.append(_layer(maps, kernel[:, :, channels][..., filters], bias[filters], least, dtype))
            maps, channels = layers[-1].out.reshape(*layers[-1].out.shape[:2], -1), filters
        self._layers, self._lock = tuple(layers), Lock()  # the layers reuse their memory

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        check_pictures(pictures, self._shape)
        latents = np.empty((len(pictures), self._latents), np.float32)
        flat = np.ascontiguousarray(pictures).reshape(len(pictures), self._layers[0].maps.size)
        with self._lock:
            _encode(flat, np.float32(self._shape[2] * WHITE**2), self._layers, latents)
        return latents


def _layer(maps: np.ndarray, kernel: np.ndarray, bias: np.ndarray, least: float, dtype: type) -> Layer:
    (side, _, depth), size, width = maps.shape, len(kernel), whole_lanes(max(len(bias), 1))
    outputs, reach = (side - size) // STRIDE + 1, size // STRIDE
    kernel = np.pad(kernel, ((0, 0), (0, 0), (0, depth - kernel.shape[2]), (0, width - len(bias))))
    by_cell = kernel.reshape(size, reach, -1, width).swapaxes(0, 1)
    matrix, limits = rounded(by_cell.reshape(1, -1, width), dtype)
    panels, factors = as_panels(matrix)[0], aligned_zeros(maps.size, dtype=dtype)
    words = factors.view(panels.dtype).reshape(side, -1)
    strip = aligned_zeros(outputs + reach - 1, size, STRIDE * words.shape[1] // side, dtype=panels.dtype.type)
    return Layer(
        maps=maps.reshape(-1),
        factors=factors,
        words=words,
        strip=strip,
        panels=panels,
        coarseness=np.float32(dtype is np.int16 and max(size / limits.length, 1 / limits.entry)),
        unit=limits.unit,
        bias=np.pad(bias, (0, width - len(bias))).astype(np.float32),
        least=np.float32(least),
        out=aligned_zeros(outputs, outputs, width // LANES, LANES),
    )


@cached_njit(STAMP, _nrt=False, error_model="numpy")
def _convolve(layer: Layer, energy: np.float32) -> np.float32:
    """`energy` is the largest squared length of a pixel. Returns that of the outputs."""
    maps, factors, words, strip, out = layer.maps, layer.factors, layer.words, layer.strip, layer.out
    step = layer.coarseness * np.sqrt(energy) if layer.coarseness else np.float32(1)
    scale = spread(np.float32(1) / step)
    for line in range(len(maps) // LANES):
        store(factors, line, load(maps, line) * scale)
    (cells, size, run), panels, windows = strip.shape, layer.panels, (address(strip), strip.strides[0])
    for y in range(len(out)):
        for row in range(size):
            source = words[STRIDE * y + row]
            for cell in range(cells):
                for word in range(run):
                    strip[cell, row, word] = source[np.uint64(cell * run + word)]
        for line in range(len(panels)):
            right = address(panels) + line * panels.strides[0], PANEL_BYTES
            results = address(out) + y * out.strides[0] + line * PANEL_BYTES, out.strides[1]
            multiply_panel(panels, windows, right, results, (len(out), panels.shape[1]), 0)
    scale, least, lines, energy = spread(step * layer.unit), spread(layer.least), out.shape[2], LEAST_ENERGY
    for pixel in range(len(out) ** 2):
        squares = spread(0)
        for line in range(lines):
            value = larger(load(out, pixel * lines + line) * scale + load(layer.bias, line), least)
            store(out, pixel * lines + line, value)
            squares = squares + value * value
        energy = max(energy, sum_of(squares))
    return energy


@cached_njit(STAMP, _nrt=False)
def _encode(pictures: np.ndarray, brightest: np.float32, layers: tuple[Layer, ...], out: np.ndarray) -> None:
    first, last = layers[0].maps, layers[-1].out
    for frame in range(len(pictures)):
        for number in range(len(first)):
            first[number] = pictures[frame, number]
        energy = brightest
        for layer in layers:
            energy = _convolve(layer, energy)
        for number in range(out.shape[1]):
            out[frame, number] = last[0, 0, number // LANES, number % LANES]
