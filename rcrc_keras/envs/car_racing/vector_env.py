"""The simulator as a Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.box2d.car_racing import FPS
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from rcrc_keras.envs.car_racing.simulator import Simulator, check_actions, check_size
from rcrc_keras.errors import InputError

TIME_LIMIT = 1000  # steps, as CarRacing-v3 is registered
MAX_ENVS = 16_384  # about 2 GB, with their tracks and frames
DRAWN_SEEDS = 2**63  # unseeded episodes take a track seed below this


class CarRacingVectorEnv(VectorEnv):
    """Copies of CarRacing-v3 with continuous actions, simulated as one batch on one core.

    Observations are uint8 (num_envs, size, size, 3), without the score digits. An environment whose episode
    has ended spends the next step resetting: its action is ignored, its reward is 0 and it gets a new track.

    Args:
        num_envs: How many cars, each on its own track.
        size: The side of a picture, from 8 to 96.
        max_episode_steps: Episodes are truncated after this many frames.
        render_mode: With "rgb_array", `render` gives 96×96 frames.
        domain_randomize: Give each track Gymnasium's random colours.
        old_camera: Turn the view with the car's velocity, as CarRacing-v0 did.

    Example:
        >>> rc.CarRacingVectorEnv(4, size=64).reset(seed=5)[0].shape
        (4, 64, 64, 3)
    """

    metadata = {  # noqa: RUF012 (VectorEnv declares it as an instance attribute)
        "autoreset_mode": AutoresetMode.NEXT_STEP,
        "render_modes": ["rgb_array"],
        "render_fps": FPS,
    }

    def __init__(
        self,
        num_envs: int,
        size: int = 96,
        max_episode_steps: int = TIME_LIMIT,
        render_mode: str | None = None,
        domain_randomize: bool = False,
        old_camera: bool = False,
    ) -> None:
        for name, value in (("num_envs", num_envs), ("max_episode_steps", max_episode_steps)):
            if not isinstance(value, int | np.integer) or value < 1:
                raise InputError(f"{name} must be a positive integer, got {value!r}.")
        if num_envs > MAX_ENVS:
            raise InputError(f"num_envs may be at most {MAX_ENVS:,}, got {num_envs:,}.")
        check_size(size)
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be None or 'rgb_array', got {render_mode!r}.")
        self.num_envs = int(num_envs)
        self.size = int(size)
        self.max_episode_steps = max_episode_steps
        self.render_mode = render_mode
        self.single_observation_space = spaces.Box(0, 255, (self.size, self.size, 3), np.uint8)
        self.single_action_space = spaces.Box(np.array([-1, 0, 0], np.float32), np.ones(3, np.float32))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._options = (domain_randomize, old_camera)
        self._everyone = np.arange(num_envs)
        self._ended = np.zeros(num_envs, bool)
        # A stream for each environment, so that its tracks do not depend on when the others end.
        self._streams = np.random.default_rng().spawn(num_envs)
        self._simulator: Simulator | None = None

    @property
    def simulator(self) -> Simulator:
        """The cars and tracks of the current episodes."""
        if self._simulator is None:
            raise ResetNeeded("Call reset() before using the environment.")
        return self._simulator

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start every episode. Environment i gets Gymnasium's track of `seed + i`, or of `seed[i]`."""
        if options:
            raise InputError(f"CarRacingVectorEnv takes no reset options, got {list(options)}.")
        seeds = self._spread(seed)
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
        for env, own in enumerate(seeds):
            if own is not None:
                self._streams[env] = np.random.default_rng(own).spawn(1)[0]
        tracks = [self._draw_seed(env) if own is None else own for env, own in enumerate(seeds)]
        self._simulator = Simulator(tracks, *self._options)
        self._ended[:] = False
        return self._simulator.render(self._everyone, self.size), {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Apply (num_envs, 3) actions: steering from −1 (left) to 1, then gas and brake from 0 to 1."""
        simulator = self.simulator
        actions = check_actions(actions, self.num_envs)
        rewards, terminated = simulator.step(self._everyone, actions)
        if self._ended.any():
            ended = np.flatnonzero(self._ended)
            simulator.restart(ended, [self._draw_seed(env) for env in ended.tolist()])
            rewards[ended], terminated[ended] = 0, False
        cars = simulator.cars
        truncated = cars["steps"] >= self.max_episode_steps
        self._ended = terminated | truncated
        info = {}
        if terminated.any():
            info = {"lap_finished": terminated & ~cars["off_field"], "_lap_finished": terminated.copy()}
        return simulator.render(self._everyone, self.size), rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        return tuple(self.simulator.render(self._everyone, 96)) if self.render_mode else None

    def _spread(self, seed: Any) -> list[int | None]:
        """A checked seed, or None, for each environment."""
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, int | np.integer):
            seeds: list[Any] = [int(seed) + env for env in range(self.num_envs)]
        else:
            seeds = list(seed) if np.iterable(seed) else []
        valid = all(own is None or (isinstance(own, int | np.integer) and own >= 0) for own in seeds)
        if not valid or len(seeds) != self.num_envs:
            raise InputError(
                f"seed must be a non-negative integer or a list of {self.num_envs} of them, got {seed!r}."
            )
        return seeds

    def _draw_seed(self, env: int) -> int:
        return int(self._streams[env].integers(DRAWN_SEEDS))
