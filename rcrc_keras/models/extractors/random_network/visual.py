"""The fastest way to run the visual layers here, from uint8 pictures to features."""

from collections.abc import Callable

import numpy as np

from rcrc_keras.models import processor
from rcrc_keras.models.convolution.cpu_visual import CpuVisual, DirectVisual, is_worthwhile
from rcrc_keras.models.extractors.random_network.settings import NetworkSettings
from rcrc_keras.models.extractors.random_network.weights import plans
from rcrc_keras.seeds import stream

# The error that is allowed in a feature, as a share of how much it differs between pictures.
MAX_ROUNDING = {"int8": 0.15, "int16": 0.03}
type Visual = Callable[[np.ndarray], np.ndarray]


def fastest_visual(settings: NetworkSettings, kernels: list[np.ndarray], typical: np.ndarray) -> Visual:
    """`typical` is the picture that the others are rounded as changes to."""
    layers = plans(settings, typical.shape[2])
    if processor.uses_keras(settings):
        return keras_visual(settings, typical.shape[2])
    if is_worthwhile(typical.shape, layers, settings.features):
        return numba_visual(settings, kernels, typical)
    return DirectVisual([plan for plan, *_ in layers], kernels)


def numba_visual(settings: NetworkSettings, kernels: list[np.ndarray], typical: np.ndarray) -> CpuVisual:
    geometry = [plan for plan, *_ in plans(settings, typical.shape[2])]
    if settings.precision in MAX_ROUNDING and processor.has_fast_integers():
        rounded = CpuVisual(geometry, kernels, getattr(np, settings.precision), typical)
        # Large weights amplify the rounding.
        features = DirectVisual(geometry, kernels)(pictures := _patchworks(*typical.shape[1:]))
        allowed = MAX_ROUNDING[settings.precision] * (features - features.mean(axis=0)).std()
        if (rounded(pictures) - features).std() <= allowed:
            return rounded
    return CpuVisual(geometry, kernels, np.float32, np.zeros_like(typical))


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
