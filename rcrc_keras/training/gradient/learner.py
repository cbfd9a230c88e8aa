"""The natural policy gradient. For a linear readout, each update is one ridge regression."""

import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.training.gradient.experience import DROUGHT_SCALES, gather_experience
from rcrc_keras.training.learner import Generation, Search, State, under, within
from rcrc_keras.training.tally import empty_sums, gathered, sums_from, sums_state
from rcrc_keras.workers.dask_workers import Workers, split

MAX_KEPT_FEATURES = 100_000_000  # numbers in one batch's episodes
MEMORY = 0.8  # the share of earlier generations' sums that is kept
CRITIC_DAMPING = 0.03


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
        self._critic = np.zeros(len(DROUGHT_SCALES) + features)
        self._returns = empty_sums(len(self._critic), 1)

    def start_from(self, readout: np.ndarray) -> None:
        self._readout = self._average = readout.astype(float)

    def advance(self, number: int, seeds: np.ndarray, workers: Workers) -> Generation:
        config = self.config
        cooling = 0.5 ** (self._updates / config.half_life) if config.half_life else 1
        sigma = config.sigma * np.sqrt(cooling)
        sigmas = sigma * np.array(config.noise_shape or [1.0] * self.shape[1])
        shared = (config, self._readout.astype(np.float32), sigmas, self._critic.astype(np.float32))
        batches = split(len(seeds), config.batch_size)
        jobs = [(*shared, seeds[batch], f"{number}/{batch[0]}") for batch in batches]
        played, experience = gathered(workers.results(gather_experience, jobs))

        # Old episodes still inform the critic and the features' scales, but their advantages are out of date.
        old, new = self._returns, experience.sums
        gram, count = MEMORY * old.gram + new.gram, MEMORY * old.count + new.count
        self._returns = NormalEquations(gram, MEMORY * old.cross + new.cross[:, -1:], count)
        self._critic = _damped(self._returns, CRITIC_DAMPING)[:, 0]
        seen = slice(len(DROUGHT_SCALES), None)
        sums = NormalEquations(gram[seen, seen], new.cross[seen, :-1], count)
        direction = _unit_step(sums, config.damping, config.smoothing * count / new.count * experience.jumps)
        self._readout = self._readout + config.step_size * cooling * sigmas * direction
        self._average = config.averaging * self._average + (1 - config.averaging) * self._readout
        self._updates += 1
        return Generation(played, sigma)

    def readout(self) -> np.ndarray:
        return self._average.astype(np.float32)

    def state(self) -> State:
        arrays = {"readout": self._readout, "average": self._average, "critic": self._critic}
        return arrays | {"updates": np.array(self._updates)} | under("returns", sums_state(self._returns))

    def restore(self, state: State) -> None:
        self._readout, self._average, self._critic = state["readout"], state["average"], state["critic"]
        self._updates, self._returns = int(state["updates"]), sums_from(within("returns", state))


def _damped(sums: NormalEquations, damping: float, roughness: np.ndarray | float = 0) -> np.ndarray:
    """Ridge with each input's penalty in proportion to its variance, so that units do not matter."""
    squares, means = sums.gram.diagonal(), sums.gram[-1] / sums.count
    spreads = np.maximum(squares - sums.count * means**2, 0)
    sums = NormalEquations(sums.gram + roughness, sums.cross, sums.count)
    return sums.solve(damping * spreads + 1e-5 * squares + 1e-12)  # the floor covers float32 rounding


def _unit_step(sums: NormalEquations, damping: float, roughness: np.ndarray | float) -> np.ndarray:
    """The regression's weights, scaled so that they change the logits by 1 in root mean square."""
    direction = _damped(sums, damping, roughness)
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
