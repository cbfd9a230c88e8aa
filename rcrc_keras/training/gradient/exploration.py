"""The two kinds of noisy policy. Both add noise to the logits, and here logits are in units of sigma."""

import numpy as np

from rcrc_keras.envs.spaces.actions import Actions, BoxActions, ChoiceActions

LARGEST_GAP = 6  # between a choice's logit and the best, so that each is still tried now and then
LARGEST_CHANGE = 2  # RMS; a nearly certain softmax would allow any


class Gaussian:
    def __init__(self, actions: BoxActions) -> None:
        self._range = np.where(np.array(actions.spread) > 0, 1, np.inf).astype(np.float32)

    def noise(self, random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return random.standard_normal(shape, np.float32)

    def scores(self, logits: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The gradient of the action's log-probability."""
        return noise

    def excess(self, logits: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
        """How far the logits have gone where noise no longer changes the action."""
        return logits - logits.clip(-self._range / sigmas, self._range / sigmas)

    def step_length(self, logits: np.ndarray, change: np.ndarray, size: float) -> float:
        """The factor on `change`, whose RMS is 1, for a KL divergence of size²/2 in each action."""
        return size


class Softmax:
    """The largest logit after Gumbel noise is a draw from the softmax."""

    def __init__(self, actions: ChoiceActions) -> None:
        self._actions = actions

    def noise(self, random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return random.gumbel(size=shape)

    def scores(self, logits: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return self._actions.as_input(logits + noise) - np.exp(self._log_probabilities(logits))

    def excess(self, logits: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
        return np.minimum(np.hstack(self._gaps(logits)) + LARGEST_GAP, 0)

    def step_length(self, logits: np.ndarray, change: np.ndarray, size: float) -> float:
        before, length, wanted = self._log_probabilities(logits), 0.1, len(self._actions.groups) * size**2 / 2
        for _ in range(4):  # the divergence is nearly quadratic in the length
            found = np.sum(np.exp(before) * (before - self._log_probabilities(logits + length * change)))
            length *= min(np.sqrt(wanted * len(logits) / max(float(found), 1e-9)), 4)
        return min(length, LARGEST_CHANGE)

    def _gaps(self, logits: np.ndarray) -> list[np.ndarray]:
        # NumPy is slow to reduce a short last axis, so the logits are copied column by column.
        groups = [np.asfortranarray(logits[:, group]) for group in self._actions.groups]
        return [group - group.max(axis=1, keepdims=True) for group in groups]

    def _log_probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.hstack([gap - np.log(np.exp(gap).sum(axis=1, keepdims=True)) for gap in self._gaps(logits)])


def exploration_for(actions: Actions) -> Gaussian | Softmax:
    return Gaussian(actions) if isinstance(actions, BoxActions) else Softmax(actions)
