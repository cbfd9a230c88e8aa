"""The compiled steps of the sine extractor. Each row is computed alone, so its batch plays no part."""

import numpy as np

from rcrc_keras.compiling import cached_njit

LARGEST_READING = np.float32(6)  # standard deviations


@cached_njit(fastmath={"contract"})
def _add_product(x: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(x)):
        for column in range(len(out)):
            out[column] += x[row] * matrix[row, column]


@cached_njit()
def _advance(
    numbers: np.ndarray,
    state: np.ndarray,
    means: np.ndarray,
    gains: np.ndarray,
    recurrent: np.ndarray,
    plain: np.ndarray,
    echo: np.ndarray,
) -> None:
    """One episode's step: [z; e] into `plain`, and x' into `echo`."""
    count = len(numbers)
    for i in range(count):
        plain[i] = min(max((numbers[i] - means[i]) * gains[i], -LARGEST_READING), LARGEST_READING)
    echo[:] = 0
    _add_product(plain[:count], recurrent, echo)
    _add_product(state, recurrent[count:], echo)
    for i in range(len(echo)):
        echo[i] = np.tanh(echo[i])
        plain[count + i] = (echo[i] - means[count + i]) * gains[count + i]


@cached_njit()
def step(
    numbers: np.ndarray,
    states: np.ndarray,
    means: np.ndarray,
    gains: np.ndarray,
    recurrent: np.ndarray,
    mixing: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The features, with angles in place of their sines, and x'."""
    size = len(means)
    features = np.ones((len(numbers), size + mixing.shape[1] + 1), np.float32)
    echoes = np.empty((len(numbers), recurrent.shape[1]), np.float32)
    for row in range(len(numbers)):
        plain, angles = features[row, :size], features[row, size:-1]
        _advance(numbers[row], states[row], means, gains, recurrent, plain, echoes[row])
        for i in range(len(angles)):
            angles[i] = mixing[size, i]
        _add_product(plain, mixing, angles)
    return features, echoes


@cached_njit()
def replay(
    numbers: np.ndarray,
    actions: np.ndarray,
    is_final: np.ndarray,
    means: np.ndarray,
    gains: np.ndarray,
    recurrent: np.ndarray,
) -> np.ndarray:
    """[z; e] for each row of some episodes."""
    units, plain = recurrent.shape[1], np.empty((len(numbers), len(means)), np.float32)
    state, echo = np.zeros(units + actions.shape[1], np.float32), np.empty(units, np.float32)
    for row in range(len(numbers)):
        _advance(numbers[row], state, means, gains, recurrent, plain[row], echo)
        for i in range(len(state)):
            state[i] = 0 if is_final[row] else echo[i] if i < units else actions[row, i - units]
    return plain
