"""One network's training by Adam, with a state of plain arrays from which it resumes exactly."""

from collections.abc import Callable

import numpy as np

from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.world.networks import MDNRNN, VAE

LEARNING_RATE = 1e-3  # at first; it falls to zero along a cosine
MAX_GRADIENT = 1000.0  # in length. It only stops the rare leap


class Course[N: (VAE, MDNRNN)]:
    def __init__(self, network: N, steps: int) -> None:
        self.network: N = network
        self.steps = steps
        rate = keras.optimizers.schedules.CosineDecay(LEARNING_RATE, steps)
        network.compile(keras.optimizers.Adam(rate, global_clipnorm=MAX_GRADIENT), lambda _, losses: losses)
        network.optimizer.build(network.trainable_variables)

    @property
    def done(self) -> int:
        return int(self.network.optimizer.iterations.numpy())

    def advance(self, count: int, batch: Callable[[int], tuple[np.ndarray, ...]]) -> float:
        """Up to `count` more updates, each on the batch of its number. Returns their mean loss."""
        losses = []
        for number in range(self.done, min(self.done + count, self.steps)):
            inputs = batch(number)
            losses.append(self.network.train_on_batch(inputs, np.zeros(len(inputs[0]), np.float32)))
        return float(np.mean(losses))

    def state(self) -> dict[str, np.ndarray]:
        """Adam's moments are twice the size of the weights, and of no use once the course is over."""
        moments: list = self.network.optimizer.variables[: 1 if self.done == self.steps else None]
        return {str(n): variable.numpy() for n, variable in enumerate([*self.network.weights, *moments])}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        variables = [*self.network.weights, *self.network.optimizer.variables]
        for n, variable in enumerate(variables):
            if n <= len(self.network.weights) or self.done < self.steps:
                variable.assign(state[str(n)])
