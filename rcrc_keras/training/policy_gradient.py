"""The natural policy gradient. For a linear readout, each update is one ridge regression."""

from dataclasses import replace

import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.envs.interface import Interface
from rcrc_keras.errors import InputError
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.rollout import Episodes
from rcrc_keras.training.critic import COMPONENTS, INPUTS, Critic
from rcrc_keras.training.experience import gather_experience
from rcrc_keras.training.search import Generation, Search, State, under, within
from rcrc_keras.training.tally import empty_sums, faded, sums_from, sums_state, whitened_basis
from rcrc_keras.workers import Workers, split

MAX_KEPT_FEATURES = 100_000_000  # numbers in one batch's episodes
FEATURE_MEMORY, CRITIC_MEMORY = 0.5, 0.8  # the share of earlier generations' sums that is kept
CRITIC_RIDGE = 1e-3  # for each sample


class PolicyGradient(Search):
    """Noisy copies of one driver play, and the readout moves toward the noise that beat expectations."""

    def __init__(self, config: Config, interface: Interface) -> None:
        super().__init__(config, interface)
        features, logits = self.shape
        _check_fits(config, features, logits)
        start = np.zeros(self.shape)
        start[-1] = config.initial_logits or 0
        self.start_from(start)
        self._updates = 0
        self._feature_sums, self._critic_sums = empty_sums(features, logits), empty_sums(INPUTS, 1)
        self._critic = Critic(config.seed, np.zeros((features, 1)), np.zeros(INPUTS))

    def start_from(self, readout: np.ndarray) -> None:
        self._readout = self._average = readout.astype(float)

    def advance(self, number: int, seeds: np.ndarray, workers: Workers) -> Generation:
        config = self.config
        cooling = 0.5 ** (self._updates / config.half_life) if config.half_life else 1
        sigma = config.sigma * np.sqrt(cooling)
        sigmas = sigma * np.array(config.noise_shape or [1.0] * self.shape[1])
        next_critic = self._next_critic()
        shared = (config, self._readout.astype(np.float32), sigmas, self._critic, next_critic)
        jobs = [
            (*shared, seeds[batch], f"{number}/{batch[0]}") for batch in split(len(seeds), config.batch_size)
        ]

        # Old features still tell which directions are large, but old advantages belong to an old policy.
        features = replace(faded(self._feature_sums, FEATURE_MEMORY), cross=np.zeros(self.shape))
        returns = faded(self._critic_sums, CRITIC_MEMORY if next_critic is self._critic else 0)
        played = []
        for episodes, batch_features, batch_returns in workers.results(gather_experience, jobs):
            played.append(episodes)
            features, returns = features + batch_features, returns + batch_returns

        self._readout = self._readout + config.step_size * cooling * sigmas * _direction(
            features, config.damping
        )
        self._average = config.averaging * self._average + (1 - config.averaging) * self._readout
        self._critic = replace(next_critic, weights=returns.solve(CRITIC_RIDGE * returns.count)[:, 0])
        self._feature_sums, self._critic_sums = features, returns
        self._updates += 1
        return Generation(Episodes.join(played), sigma)

    def _next_critic(self) -> Critic:
        """Its basis follows the features ever less often, as the policy settles."""
        if self._updates.bit_count() != 1:
            return self._critic
        basis = whitened_basis(self._feature_sums, min(COMPONENTS, self.shape[0] - 1))
        return replace(self._critic, basis=basis)

    def readout(self) -> np.ndarray:
        return self._average.astype(np.float32)

    def state(self) -> State:
        return (
            {"readout": self._readout, "average": self._average, "updates": np.array(self._updates)}
            | {"critic_basis": self._critic.basis, "critic_weights": self._critic.weights}
            | under("features", sums_state(self._feature_sums))
            | under("returns", sums_state(self._critic_sums))
        )

    def restore(self, state: State) -> None:
        self._readout, self._average, self._updates = (
            state["readout"],
            state["average"],
            int(state["updates"]),
        )
        self._critic = Critic(self.config.seed, state["critic_basis"], state["critic_weights"])
        self._feature_sums = sums_from(within("features", state))
        self._critic_sums = sums_from(within("returns", state))


def _direction(sums: NormalEquations, damping: float) -> np.ndarray:
    """The regression's weights, scaled so that they change the logits by 1 in root mean square."""
    squares, means = sums.gram.diagonal(), sums.gram[-1] / sums.count
    spreads = np.maximum(squares - sums.count * means**2, 0) + 1e-4 * squares + 1e-12
    direction = sums.solve(damping * spreads)
    size = np.sqrt(np.sum(direction * (sums.gram @ direction)) / sums.count / direction.shape[1])
    return direction / size if size > 0 else direction


def _check_fits(config: Config, features: int, logits: int) -> None:
    for name in ("initial_logits", "noise_shape"):
        if (values := getattr(config, name)) and len(values) != logits:
            raise InputError(f"{name} needs {logits} numbers for {config.env}, got {len(values)}.")
    episodes = min(config.batch_size, config.population * config.episodes)
    if episodes * features * config.max_steps / config.frame_skip > MAX_KEPT_FEATURES:
        raise InputError(
            f"A batch's episodes would hold over {MAX_KEPT_FEATURES:,} features. "
            "Lower batch_size or max_steps, or raise frame_skip."
        )
