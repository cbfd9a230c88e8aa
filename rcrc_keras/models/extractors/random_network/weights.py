"""Random weights that are the same on every machine and in every release."""

import numpy as np

from rcrc_keras.errors import InputError
from rcrc_keras.models.convolution.spectral_plan import SpectralPlan
from rcrc_keras.models.extractors.random_network.settings import NetworkSettings
from rcrc_keras.seeds import weight_stream

MAX_WEIGHTS = 200_000_000


def visual_weights(settings: NetworkSettings, channels: int) -> list[np.ndarray]:
    """Each convolution's kernel, and then the dense layer's."""
    *convolutions, dense = visual_shapes(settings, channels)
    seed, fan_in = settings.seed, settings.scaling == "fan_in"
    kernels = [
        normal(seed, f"conv{n}", settings.conv_scale, fan_in, s) for n, s in enumerate(convolutions, 1)
    ]
    return [*kernels, normal(seed, "dense", settings.dense_scale, fan_in, dense)]


def visual_shapes(settings: NetworkSettings, channels: int, pictures: int = 1) -> list[tuple[int, ...]]:
    shapes: list[tuple[int, ...]] = []
    flat = settings.image_size**2 * channels
    for plan, inputs, filters in plans(settings, channels):
        shapes.append((plan.kernel_size, plan.kernel_size, inputs, filters))
        flat = plan.outputs**2 * filters
    shapes.append((flat, settings.features))
    if (count := pictures * settings.extractors * sum(map(np.prod, shapes))) > MAX_WEIGHTS:
        raise InputError(
            f"These image_size, filters, kernels, strides, features and extractors make {count:,} "
            f"fixed weights; the limit is {MAX_WEIGHTS:,}."
        )
    return shapes


def plans(settings: NetworkSettings, channels: int) -> list[tuple[SpectralPlan, int, int]]:
    """Each convolution's geometry, input channels and filters."""
    shapes = zip(settings.map_sizes(), settings.kernels, settings.strides, strict=False)
    geometries = [SpectralPlan(*shape, settings.padding) for shape in shapes if settings.has_convolutions]
    return list(zip(geometries, (channels, *settings.filters), settings.filters, strict=False))


def reservoir_weights(settings: NetworkSettings, inputs: int) -> list[np.ndarray]:
    """W_in and W."""
    seed, units = settings.seed, settings.reservoir
    return [
        normal(seed, "input", settings.input_scale, settings.scaling == "fan_in", (inputs, units)),
        echo_state(seed, "recurrent", settings.sparsity, settings.spectral_radius, (units, units)),
    ]


def normal(seed: int, name: str, scale: float, fan_in: bool, shape: tuple[int, ...]) -> np.ndarray:
    """N(0, scale²), or N(0, scale² / inputs) with `fan_in`, from the stream `name` of `seed`."""
    deviation = scale / np.sqrt(np.prod(shape[:-1])) if fan_in else scale
    return weight_stream(seed, name).normal(0, deviation, shape).astype(np.float32)


def echo_state(
    seed: int, name: str, sparsity: float, spectral_radius: float, shape: tuple[int, ...]
) -> np.ndarray:
    """A Gaussian matrix with a share `sparsity` of zeros, scaled to `spectral_radius`."""
    random = weight_stream(seed, name)
    weights = random.standard_normal(shape)
    weights.flat[random.permutation(weights.size)[: round(sparsity * weights.size)]] = 0
    if (radius := np.abs(np.linalg.eigvals(weights)).max()) < 1e-6:
        raise InputError(f"sparsity {sparsity} leaves no loop in a reservoir of {shape[0]} units.")
    return (weights * (spectral_radius / radius)).astype(np.float32)
