"""The fixed random network that turns one picture into features."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from llvmlite.binding import get_host_cpu_features

from rcrc_keras.config import Config
from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import gpu_name, keras
from rcrc_keras.models.convolution.spectral_conv import SpectralConv2D
from rcrc_keras.models.convolution.spectral_plan import SpectralPlan
from rcrc_keras.models.extractors.random_network.initializers import SeededNormal
from rcrc_keras.seeds import stream

if TYPE_CHECKING:
    from rcrc_keras.models.convolution.cpu_visual import CpuVisual

MAX_WEIGHTS = 200_000_000
MAX_SPECTRUM = 50_000_000  # numbers in one layer's mixing matrices
MAX_ROUNDING = 0.03  # int16's error in a feature, as a share of how much it differs between pictures
MIN_SAVING = 2  # below this, moving the data costs more than the multiplications saved


def has_native_bfloat16() -> bool:
    features = get_host_cpu_features()
    return any(features.get(name) for name in ("avx512bf16", "amx-bf16")) or bool(gpu_name())


def has_fast_int16() -> bool:
    """Other processors lack the instruction that multiplies and adds pairs, so float32 is faster there."""
    return bool(get_host_cpu_features().get("avx2"))


def build_visual_model(config: Config, fast: bool = True, channels: int = 3) -> keras.Model:
    """(n, image_size, image_size, channels) floats in 0..1 to (n, features) float32.

    `fast=False` gives the same weights on plain Conv2D layers.
    """
    _check_size(config, channels)
    dtype = _dtype(config)
    x = pictures = keras.Input((config.image_size, config.image_size, channels), name="pictures")
    for layer in _convolutions(config, fast, channels, dtype):
        x = layer(x)
    x = keras.layers.Flatten(dtype=dtype)(x)
    x = keras.layers.Dense(config.features, **_fixed(config, "dense", config.dense_scale, dtype))(x)
    return keras.Model(pictures, keras.ops.cast(x, "float32"), name="visual")


def suits_cpu_visual(config: Config, channels: int) -> bool:
    if _dtype(config) != "float32" or gpu_name():
        return False
    from rcrc_keras.models.convolution.cpu_visual import (
        is_worthwhile,  # only now, since it loads compiled code
    )

    shape = (config.image_size, config.image_size, channels)
    return is_worthwhile(shape, _plans(config, channels), config.features)


def build_cpu_visual(config: Config, model: keras.Model) -> CpuVisual:
    from rcrc_keras.models.convolution.cpu_visual import CpuVisual

    shape = model.input_shape[1:]
    build = partial(CpuVisual, shape, [plan for plan, *_ in _plans(config, shape[-1])], model.get_weights())
    exact = build(np.float32)
    if config.precision != "int16" or not has_fast_int16():
        return exact
    # Very small weights drown in the rounding, and very large ones amplify it.
    rounded, pictures = build(np.int16), _patchworks(*shape[1:])
    features = exact(pictures)
    is_close = (rounded(pictures) - features).std() <= MAX_ROUNDING * (features - features.mean(axis=0)).std()
    return rounded if is_close else exact


def _patchworks(side: int, channels: int, count: int = 8, patches: int = 8) -> np.ndarray:
    colours = stream(0, "patchworks").integers(0, 256, (count, patches, patches, channels), np.uint8)
    patch = np.arange(side) * patches // side
    return colours[:, patch[:, None], patch]


def _dtype(config: Config) -> str:
    """Emulated bfloat16 is both slower and coarser than float32."""
    return "mixed_bfloat16" if config.precision == "bfloat16" and has_native_bfloat16() else "float32"


def _fixed(config: Config, name: str, scale: float, dtype: str) -> dict:
    weights = SeededNormal(config.seed, name, scale, fan_in=config.scaling == "fan_in")
    return {
        "activation": "tanh",
        "use_bias": False,
        "kernel_initializer": weights,
        "trainable": False,
        "dtype": dtype,
        "name": name,
    }


def _plans(config: Config, channels: int) -> list[tuple[SpectralPlan, int, int]]:
    """Each convolution's geometry, input channels and filters."""
    if not config.has_convolutions:
        return []
    shapes = zip(config.map_sizes(), config.kernels, config.strides, strict=False)
    plans = [SpectralPlan(*shape, config.padding) for shape in shapes]
    return list(zip(plans, (channels, *config.filters), config.filters, strict=False))


def _convolutions(config: Config, fast: bool, channels: int, dtype: str) -> list[keras.Layer]:
    plans = _plans(config, channels)
    spectral = {
        index
        for index, (plan, *depths) in enumerate(plans)
        if fast
        and plan.direct_cost(*depths) >= MIN_SAVING * plan.cost(*depths)
        and plan.mixing_size(*depths) <= MAX_SPECTRUM
    }
    layers = []
    for index, (plan, _, filters) in enumerate(plans):
        shape = (filters, plan.kernel_size, plan.stride, plan.padding)
        options = _fixed(config, f"conv{index + 1}", config.conv_scale, dtype)
        if index in spectral:
            del options["use_bias"]
            batch_last = (index - 1 in spectral, index + 1 in spectral)
            layers.append(SpectralConv2D(*shape, batch_last=batch_last, **options))
        else:
            layers.append(keras.layers.Conv2D(*shape, **options))
    return layers


def _check_size(config: Config, channels: int) -> None:
    weights, flat = 0, config.image_size**2 * channels
    for plan, inputs, filters in _plans(config, channels):
        weights += plan.kernel_size**2 * inputs * filters
        flat = plan.outputs**2 * filters
    weights = (weights + flat * config.features) * config.extractors
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"These image_size, filters, kernels, strides, features and extractors make {weights:,} "
            f"fixed weights; the limit is {MAX_WEIGHTS:,}."
        )
