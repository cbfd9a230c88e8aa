"""A linear estimate of the discounted rewards to come, which turns rewards into advantages."""

from dataclasses import dataclass

import numpy as np

from rcrc_keras.compiling import cached_njit
from rcrc_keras.models.ridge import solver

TRACE = 0.96  # λ of the returns that it is fitted to, for each step
ROUNDS = 4  # the returns depend on the critic itself


@dataclass(frozen=True)
class Batch:
    """A row for each step and each final observation. The last input is 1, and all are 0 in final rows."""

    inputs: np.ndarray
    final_inputs: np.ndarray  # a row for each episode; all 0 after a terminal step
    rewards: np.ndarray
    is_final: np.ndarray
    discount: float

    def advantages(self, weights: np.ndarray, trace: float) -> np.ndarray:
        """The generalised advantage of each step, and 0 for each final observation."""
        # The constant may be huge, so it stays in float64.
        slopes = np.append(weights[:-1], 0).astype(np.float32)
        values = (self.inputs @ slopes).astype(float) + weights[-1]
        values[self.is_final] = self.final_inputs @ slopes + self.final_inputs[:, -1] * weights[-1]
        return _traced_errors(self.rewards, values, self.is_final, self.discount, trace)


def improved(
    weights: np.ndarray, batch: Batch, past: np.ndarray, gram: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Ridge steps toward the batch's λ-returns.

    `gram` holds the batch's inputs and `past` as well, those of earlier batches, where values should stay.
    """
    # A constant in the rewards goes into the critic's own at once, or it would drown all else.
    blank, one = np.zeros(len(batch.rewards)), (~batch.is_final).astype(float)
    one[batch.is_final] = batch.final_inputs[:, -1]
    effect = _traced_errors(blank, one, batch.is_final, batch.discount, TRACE).sum()
    start = np.append(weights[:-1], weights[-1] - batch.advantages(weights, TRACE).sum() / effect)
    solve, change = solver(gram, penalties, np.float32), np.zeros(len(weights))
    for _ in range(ROUNDS):
        pull = batch.advantages(start + change, TRACE).astype(np.float32) @ batch.inputs
        change += solve(pull - past @ change - penalties * change)
    return start + change


@cached_njit()
def _traced_errors(
    rewards: np.ndarray, values: np.ndarray, is_final: np.ndarray, discount: float, trace: float
) -> np.ndarray:
    totals = np.zeros(len(rewards))
    for row in range(len(rewards) - 2, -1, -1):
        if not is_final[row]:
            totals[row] = rewards[row] + discount * (values[row + 1] + trace * totals[row + 1]) - values[row]
    return totals
