"""Fitted Q-iteration with an ELM as the value function."""

from typing import NamedTuple

import numpy as np

from rcrc_keras.models.helm.network import Dense
from rcrc_keras.models.ridge import NormalEquations, product

# The only positive reward is the 1 that ends an episode, so no state is truly worth more than 1.
_IMPOSSIBLE_VALUE = 2.0


class ConvergenceError(RuntimeError):
    """Q-learning ended without values that can be trusted, so there is no policy."""


class DivergenceError(ConvergenceError):
    """The values grew beyond anything the rewards allow."""


class Transitions(NamedTuple):
    """Steps taken. `before` and `after` index the rows of a table of observations."""

    before: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    after: np.ndarray
    terminal: np.ndarray

    def joined(self, later: Transitions, offset: int) -> Transitions:
        """Both sets of steps, where the observations of `later` start at row `offset`."""
        later = later._replace(before=later.before + offset, after=later.after + offset)
        return Transitions(*map(np.concatenate, zip(self, later, strict=True)))


def fitted_q(
    hidden: np.ndarray,
    steps: Transitions,
    actions: int,
    discount: float,
    penalty: float,
    max_sweeps: int,
    settled: float = 1e-7,
) -> tuple[Dense, list[float]]:
    """Repeat Q(s, a) ← r + γ·max Q(next s, ·) by ridge on the observations' `hidden` activations, from Q = 0.

    It stops when no value moves by `settled`, and returns the output layer and each sweep's mean state value.
    """
    taken = [steps.action == action for action in range(actions)]
    # The inputs of each action's regression never change, so it is solved once for any targets.
    solvers = [_ridge_operator(hidden[steps.before[chosen]], penalty) for chosen in taken]
    values, means = np.zeros(len(hidden)), []
    for sweep in range(1, max_sweeps + 1):
        targets = steps.reward + discount * values[steps.after] * ~steps.terminal
        weights = np.hstack([product(s, targets[t, None]) for s, t in zip(solvers, taken, strict=True)])
        previous, values = values, product(hidden, weights).max(axis=1)
        highest = values[steps.before].max()
        if not highest <= _IMPOSSIBLE_VALUE:
            raise DivergenceError(
                f"Q-learning diverged: sweep {sweep} values a state at {highest:.3g}, and the true maximum "
                "is 1. Use activation='rbf', a larger penalty, fewer nodes or more steps."
            )
        means.append(float(values[steps.before].mean()))
        if np.abs(values - previous).max() < settled:
            return Dense(weights, np.zeros(actions)), means
    raise ConvergenceError(f"The values were still changing after {max_sweeps} sweeps. Raise max_sweeps.")


def _ridge_operator(x: np.ndarray, penalty: float) -> np.ndarray:
    """(XᵀX + penalty·I)⁻¹Xᵀ."""
    return NormalEquations(product(x.T, x), x.T, len(x)).solve(penalty)
