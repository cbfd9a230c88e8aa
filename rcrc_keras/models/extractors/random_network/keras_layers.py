"""The random network as Keras layers."""

from rcrc_keras.errors import InputError
from rcrc_keras.models import processor
from rcrc_keras.models.backend import keras
from rcrc_keras.models.convolution.spectral_conv import SpectralConv2D
from rcrc_keras.models.extractors.random_network import weights
from rcrc_keras.models.extractors.random_network.esn import ESNCell
from rcrc_keras.models.extractors.random_network.initializers import EchoState, SeededNormal
from rcrc_keras.models.extractors.random_network.settings import NetworkSettings
from rcrc_keras.settings.parts import EXTRACTORS

MAX_SPECTRUM = 50_000_000  # numbers in one layer's mixing matrices
READING_COST = 32  # of one number in those matrices, in multiplications; a batch pays it once
MIN_SAVING = 2  # below this, moving the data costs more than the multiplications saved


def build_reservoir(config: NetworkSettings) -> ESNCell:
    config = config.as_drawn()
    return ESNCell(
        config.reservoir,
        config.leak_rate,
        SeededNormal(config.seed, "input", config.input_scale, fan_in=config.scaling == "fan_in"),
        EchoState(config.seed, "recurrent", config.sparsity, config.spectral_radius),
        name="reservoir",
    )


def build_visual_model(
    config: NetworkSettings, fast: bool = True, channels: int = 3, batch_size: int = 32
) -> keras.Model:
    """The fixed random CNN: (n, image_size, image_size, channels) floats in 0..1 to (n, features) float32.

    Args:
        config: A `Config`, whose seed fixes the weights.
        fast: Run large kernels in the frequency domain. `False` gives the same weights in plain Conv2D.
        channels: Of the pictures.
        batch_size: The n for which to choose the faster kind of each layer. Any other n works too.

    Example:
        >>> rc.build_visual_model(rc.Config(image_size=16, kernels=(5, 3, 3))).output_shape
        (None, 512)
    """
    if EXTRACTORS[config.model] != EXTRACTORS["rcrc"]:
        raise InputError(f"Model {config.model!r} has none of the paper's visual layers. Set model='rcrc'.")
    config = config.as_drawn()
    weights.visual_shapes(config, channels)
    dtype = "mixed_bfloat16" if processor.uses_bfloat16(config) else "float32"
    x = pictures = keras.Input((config.image_size, config.image_size, channels), name="pictures")
    for layer in _convolutions(config, batch_size * fast, channels, dtype):
        x = layer(x)
    x = keras.layers.Flatten(dtype=dtype)(x)
    x = keras.layers.Dense(config.features, **_fixed(config, "dense", config.dense_scale, dtype))(x)
    return keras.Model(pictures, keras.ops.cast(x, "float32"), name="visual")


def _fixed(config: NetworkSettings, name: str, scale: float, dtype: str) -> dict:
    initializer = SeededNormal(config.seed, name, scale, fan_in=config.scaling == "fan_in")
    return {
        "activation": "tanh",
        "use_bias": False,
        "kernel_initializer": initializer,
        "trainable": False,
        "dtype": dtype,
        "name": name,
    }


def _convolutions(config: NetworkSettings, batch_size: int, channels: int, dtype: str) -> list[keras.Layer]:
    plans = weights.plans(config, channels)
    spectral = {
        index
        for index, (plan, *depths) in enumerate(plans)
        if batch_size * plan.direct_cost(*depths) >= READING_COST * plan.mixing_size(*depths)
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
