"""The fastest way to run the visual layers here, from uint8 pictures to features."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rcrc_keras.models.convolution.cpu_visual import CpuVisual, DirectVisual, is_worthwhile
from rcrc_keras.models.extractors.random_network import processor
from rcrc_keras.models.extractors.random_network.settings import NetworkSettings
from rcrc_keras.models.extractors.random_network.weights import plans
from rcrc_keras.seeds import stream

MAX_ROUNDING = 0.03  # int16's error in a feature, as a share of how much it differs between pictures
type Visual = Callable[[np.ndarray], np.ndarray]


def fastest_visual(settings: NetworkSettings, channels: int, kernels: list[np.ndarray]) -> Visual:
    shape, layers = (settings.image_size, settings.image_size, channels), plans(settings, channels)
    if processor.uses_keras(settings):
        return keras_visual(settings, channels)
    if is_worthwhile(shape, layers, settings.features):
        return numba_visual(settings, channels, kernels)
    return DirectVisual([plan for plan, *_ in layers], kernels)


def numba_visual(settings: NetworkSettings, channels: int, kernels: list[np.ndarray]) -> CpuVisual:
    shape = (settings.image_size, settings.image_size, channels)
    build = partial(CpuVisual, shape, [plan for plan, *_ in plans(settings, channels)], kernels)
    exact = build(np.float32)
    if settings.precision != "int16" or not processor.has_fast_int16():
        return exact
    # Very small weights drown in the rounding, and very large ones amplify it.
    rounded, pictures = build(np.int16), _patchworks(*shape[1:])
    features = exact(pictures)
    is_close = (rounded(pictures) - features).std() <= MAX_ROUNDING * (features - features.mean(axis=0)).std()
    return rounded if is_close else exact


def keras_visual(settings: NetworkSettings, channels: int) -> Visual:
    from rcrc_keras.models.backend import compile_for_batches, keras, never_alone
    from rcrc_keras.models.extractors.random_network.keras_layers import build_visual_model

    model = build_visual_model(settings, channels=channels)
    pictures = keras.KerasTensor(model.input_shape, "uint8")
    return never_alone(compile_for_batches(lambda x: model(keras.ops.cast(x, "float32") / 255), [pictures]))


def _patchworks(side: int, channels: int, count: int = 8, patches: int = 8) -> np.ndarray:
    colours = stream(0, "patchworks").integers(0, 256, (count, patches, patches, channels), np.uint8)
    patch = np.arange(side) * patches // side
    return colours[:, patch[:, None], patch]
