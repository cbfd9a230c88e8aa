"""A worker's part of a policy-gradient generation: noisy episodes, boiled down to regression sums."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Senses, play
from rcrc_keras.config import Config
from rcrc_keras.envs.arena import training_arena
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.seeds import stream

LARGEST_ADVANTAGE = 5  # standard deviations; one crash must not decide an update
# The critic also sees how long ago the last reward came, on each of these scales.
DROUGHT_SCALES = np.array([2, 5, 10, 40])  # frames
JUMP_STRIDE = 3  # every third look is sample enough


@dataclass(frozen=True)
class Experience:
    """`sums` regress [noise × advantage; return] on [drought; features], the critic's inputs."""

    sums: NormalEquations
    jumps: np.ndarray | float  # ΔᵀΔ over the features' changes Δ from look to look; 0 without `smoothing`

    def __add__(self, other: Experience) -> Experience:
        return Experience(self.sums + other.sums, self.jumps + other.jumps)


class _Log:
    """What happened at each decision. Rewards are (decisions, episodes); the rest has a row for each look."""

    def __init__(self, config: Config, count: int) -> None:
        self._config = config
        self._drought = np.zeros(count)
        self.looks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.rewards: list[np.ndarray] = []
        self._jumps: list[np.ndarray] = []
        self._active = np.arange(count)

    def look(self, active: np.ndarray, features: np.ndarray, noise: np.ndarray) -> None:
        if self._config.smoothing and len(self.looks) % JUMP_STRIDE == JUMP_STRIDE - 1:
            self._jumps.append(features - self.looks[-1][0][np.searchsorted(self._active, active)])
        self._active = active
        self.looks.append((features, noise, self._drought[active]))
        self.rewards.append(np.zeros(len(self._drought)))

    def frame(self, active: np.ndarray, rewards: np.ndarray) -> None:
        config = self._config
        drought = self._drought[active] = (self._drought[active] + 1) * (rewards <= 0)
        rewards = rewards - config.drought_cost * (drought >= config.drought_frames)
        if config.patience:  # a stalled episode would have gone on like this
            rewards = np.where(drought >= config.patience, rewards / (1 - config.discount), rewards)
        self.rewards[-1][active] += rewards

    def jumps(self) -> np.ndarray | float:
        if not self._jumps:
            return 0.0
        jumps = np.concatenate(self._jumps)
        return JUMP_STRIDE * (jumps.T @ jumps)


def gather_experience(
    config: Config,
    readout: np.ndarray,
    sigmas: np.ndarray,
    critic: np.ndarray,
    seeds: Sequence[int],
    batch_name: str,
) -> tuple[Episodes, Experience]:
    random, log = stream(config.seed, "exploration", batch_name), _Log(config, len(seeds))
    with closing(training_arena(config, seeds)) as arena:
        senses = Senses(arena, config)

        def policy(active: np.ndarray) -> np.ndarray:
            features, noise = senses(active), random.standard_normal((len(active), len(sigmas)))
            log.look(active, features, noise)
            return features @ readout + sigmas * noise

        played = play(arena, policy, config, config.patience, log.frame)

    features, noise, droughts = map(np.concatenate, zip(*log.looks, strict=True))
    inputs = np.hstack([np.minimum(droughts[:, None] / DROUGHT_SCALES, 1), features], dtype=np.float32)
    advantages, returns = estimate(config, played, np.array(log.rewards), inputs @ critic)
    limit = LARGEST_ADVANTAGE * advantages.std()
    advantages = (advantages - advantages.mean()).clip(-limit, limit)
    targets = np.column_stack([noise * advantages[:, None], returns])
    return played, Experience(NormalEquations.gather([(inputs, targets)]), log.jumps())


def estimate(
    config: Config, played: Episodes, rewards: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The generalised advantage and the discounted return of each look."""
    discount, trace = config.discount**config.frame_skip, config.trace_decay**config.frame_skip
    last = (played.frames - 1) // config.frame_skip
    running = np.arange(len(rewards))[:, None] <= last
    grid = np.zeros((len(rewards) + 1, len(last)))
    grid[:-1][running] = values
    errors = rewards + discount * grid[1:] - grid[:-1]
    # An episode that was cut short says nothing about what would have followed.
    cut_short = np.flatnonzero(~played.terminal)
    errors[last[cut_short], cut_short] = 0
    return _traced(errors, discount * trace)[running], _traced(errors, discount)[running] + values


def _traced(errors: np.ndarray, decay: float) -> np.ndarray:
    """Each step's error plus all later ones, which count `decay` times less for each step."""
    totals = errors.copy()
    for step in reversed(range(len(errors) - 1)):
        totals[step] += decay * totals[step + 1]
    return totals
