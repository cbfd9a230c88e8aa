"""The VAE and the MDN-RNN as Keras models. Their losses take the noise as an input, so training repeats."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.world.settings import (
    CODE_SIZE,
    FILTERS,
    IMAGE_SIZE,
    KERNEL,
    STRIDE,
    WorldSettings,
)
from rcrc_keras.seeds import stream

layers, ops = keras.layers, keras.ops
MIXTURES = 5
FREE_NATS = 0.5  # of each latent's KL divergence, on average
MIN_LOG_SCALE = -5.0  # a parked car's latents repeat exactly, and would be predicted with no spread at all
_DECODER = ((128, 5), (64, 5), (32, 6))  # filters and kernel


def _seeded(settings: WorldSettings, name: str) -> dict[str, Any]:
    seed = int(stream(settings.seed, "world", name).integers(2**31))
    return {"name": name, "kernel_initializer": keras.initializers.GlorotUniform(seed)}


def build_encoder(settings: WorldSettings, channels: int) -> keras.Model:
    """uint8 pictures to their latents' means, and to the code that those are read from."""
    pictures = keras.Input((IMAGE_SIZE, IMAGE_SIZE, channels), dtype="uint8")
    x = ops.cast(pictures, "float32") / 255
    for number, filters in enumerate(FILTERS, 1):
        x = layers.Conv2D(filters, KERNEL, STRIDE, activation="relu", **_seeded(settings, f"conv{number}"))(x)
    code = layers.Flatten()(x)
    return keras.Model(pictures, [layers.Dense(settings.latents, **_seeded(settings, "means"))(code), code])


def build_cell(settings: WorldSettings, logits: int) -> keras.Layer:
    """The LSTM, which reads the last step's latents and action."""
    recurrent = _seeded(settings, "recurrent")["kernel_initializer"]
    cell = layers.LSTMCell(settings.lstm_units, recurrent_initializer=recurrent, **_seeded(settings, "lstm"))
    cell.build((None, settings.latents + logits))
    return cell


class _FromOnePixel(layers.Conv2DTranspose):  # type: ignore[name-defined]
    """The same as one matrix product. As a convolution, it took two thirds of the VAE's training time."""

    def call(self, inputs: Any) -> Any:
        *maps, depth = self.kernel.shape
        flat = ops.matmul(inputs[:, 0, 0], ops.transpose(ops.reshape(self.kernel, (-1, depth))))
        return self.activation(ops.reshape(flat, (-1, *maps)) + self.bias)


class VAE(keras.Model):
    """(pictures, standard normal noise) to each picture's loss."""

    def __init__(self, settings: WorldSettings, channels: int) -> None:
        super().__init__()
        self.encoder, self._free_nats = build_encoder(settings, channels), FREE_NATS * settings.latents
        self.log_variances = layers.Dense(settings.latents, **_seeded(settings, "log_variances"))
        self.log_variances.build((None, CODE_SIZE))
        latents = keras.Input((settings.latents,))
        x = layers.Reshape((1, 1, CODE_SIZE))(layers.Dense(CODE_SIZE, **_seeded(settings, "code"))(latents))
        for filters, kernel in _DECODER:
            options = _seeded(settings, f"up{filters}")
            kind = _FromOnePixel if x.shape[1] == 1 else layers.Conv2DTranspose
            x = kind(filters, kernel, 2, activation="relu", **options)(x)
        x = layers.Conv2DTranspose(channels, 6, 2, activation="sigmoid", **_seeded(settings, "picture"))(x)
        self.decoder, self.built = keras.Model(latents, x), True

    @property
    def kept(self) -> keras.Layer:
        """The part that an agent needs."""
        return self.encoder

    def clear_dead_filters(self, batches: Iterable[np.ndarray]) -> None:
        """Those that none of these pictures excites become zeros, which an agent need not compute."""
        convolutions = [layer for layer in self.encoder.layers if isinstance(layer, layers.Conv2D)]
        peaks = keras.Model(self.encoder.input, [ops.max(each.output, axis=(1, 2)) for each in convolutions])
        for layer, *found in zip(convolutions, *map(peaks.predict_on_batch, batches), strict=True):
            layer.set_weights([array * np.concatenate(found).any(axis=0) for array in layer.get_weights()])

    def call(self, inputs: Any) -> Any:
        pictures, noise = inputs
        means, code = self.encoder(pictures)
        log_variances = self.log_variances(code)
        drawn = self.decoder(means + ops.exp(log_variances / 2) * noise)
        error = ops.sum(ops.square(drawn - ops.cast(pictures, "float32") / 255), axis=(1, 2, 3))
        divergence = ops.sum(ops.square(means) + ops.exp(log_variances) - log_variances - 1, axis=1) / 2
        return error + ops.maximum(divergence, self._free_nats)


class MDNRNN(keras.Model):
    """(each step's previous latents and action, its latents, 1 where it exists) to each stretch's loss."""

    def __init__(self, settings: WorldSettings, logits: int) -> None:
        super().__init__()
        self._latents = settings.latents
        self.rnn = layers.RNN(build_cell(settings, logits), return_sequences=True)
        self.rnn.build((None, None, settings.latents + logits))
        self.mixture = layers.Dense(3 * MIXTURES * settings.latents, **_seeded(settings, "mixture"))
        self.mixture.build((None, None, settings.lstm_units))
        self.built = True

    @property
    def kept(self) -> keras.Layer:
        return self.rnn.cell

    def predicted(self, previous: Any) -> tuple[Any, Any, Any]:
        """Log weights, means and log scales of a mixture for each latent: (n, steps, latents, MIXTURES)."""
        x = self.mixture(self.rnn(previous))
        weights, means, log_scales = ops.split(ops.reshape(x, (*ops.shape(x)[:2], self._latents, -1)), 3, -1)
        return ops.log_softmax(weights), means, ops.maximum(log_scales, MIN_LOG_SCALE)

    def call(self, inputs: Any) -> Any:
        previous, latents, exists = inputs
        log_weights, means, log_scales = self.predicted(previous)
        distances = ops.square((latents[..., None] - means) * ops.exp(-log_scales))
        log_densities = ops.logsumexp(log_weights - log_scales - (distances + np.log(2 * np.pi)) / 2, axis=-1)
        return -ops.sum(ops.mean(log_densities, axis=-1) * exists, axis=1) / ops.mean(ops.sum(exists, axis=1))
