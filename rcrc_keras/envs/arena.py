"""A batch of episodes that end at different times, on our simulator or on Gymnasium itself."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.envs.car_racing.simulator import Simulator
from rcrc_keras.envs.interface import CAR_ACTIONS, CAR_INTERFACE, Interface
from rcrc_keras.errors import InputError


class Step(NamedTuple):
    rewards: np.ndarray
    over: np.ndarray
    # Over with no further reward to be had. A time limit or a finished lap only cuts the drive short.
    terminal: np.ndarray


class Arena(Protocol):
    """`active` holds the indices of the episodes that are still running."""

    interface: Interface

    def __len__(self) -> int: ...
    def observe(self, active: np.ndarray) -> np.ndarray: ...
    def step(self, active: np.ndarray, actions: np.ndarray) -> Step: ...
    def close(self) -> None: ...


class SimulatorArena:
    interface = CAR_INTERFACE

    def __init__(self, config: Config, seeds: Sequence[int]) -> None:
        self.simulator = Simulator(seeds)
        self._size = config.image_size

    def __len__(self) -> int:
        return len(self.simulator.cars)

    def observe(self, active: np.ndarray) -> np.ndarray:
        return self.simulator.render(active, self._size)

    def step(self, active: np.ndarray, actions: np.ndarray) -> Step:
        rewards, over = self.simulator.step(active, actions)
        return Step(rewards, over, over & (rewards < 0))

    def close(self) -> None:
        pass


class GymnasiumArena:
    def __init__(self, config: Config, seeds: Sequence[int], render: bool = False) -> None:
        self._config = config
        self.envs = [make_env(config, render) for _ in seeds]
        self.interface = _interface(self.envs[0], config)
        self._latest = [env.reset(seed=int(seed))[0] for env, seed in zip(self.envs, seeds, strict=True)]

    def __len__(self) -> int:
        return len(self.envs)

    def observe(self, active: np.ndarray) -> np.ndarray:
        raw = [select_observation(self._latest[i], self._config) for i in active]
        return self.interface.prepare(np.stack(raw), self._config)

    def step(self, active: np.ndarray, actions: np.ndarray) -> Step:
        step = Step(np.empty(len(active)), np.empty(len(active), bool), np.empty(len(active), bool))
        actions = actions.astype(self.envs[0].action_space.dtype)
        for row, i in enumerate(active):
            self._latest[i], reward, terminated, truncated, info = self.envs[i].step(actions[row][()])
            step.rewards[row], step.over[row] = reward, terminated or truncated
            step.terminal[row] = terminated and not info.get("lap_finished")
        if not np.isfinite(step.rewards).all():
            raise InputError(f"{self._config.env} gave a reward that is NaN or infinite.")
        return step

    def close(self) -> None:
        for env in self.envs:
            env.close()


def training_arena(config: Config, seeds: Sequence[int]) -> Arena:
    return (SimulatorArena if config.uses_simulator else GymnasiumArena)(config, seeds)


def select_observation(observation: Any, config: Config) -> Any:
    return observation if config.observation in (None, "render") else observation[config.observation]


def make_env(config: Config, render: bool = False) -> gym.Env:
    options: dict[str, Any] = {"max_episode_steps": config.max_steps, **config.env_kwargs}
    if render or config.observation == "render":
        options["render_mode"] = "rgb_array"
    env = _make(config.env, options)
    return gym.wrappers.AddRenderObservation(env) if config.observation == "render" else env


def registered_limit(config: Config) -> int | None:
    """The environment's own limit on the frames of an episode."""
    with closing(_make(config.env, config.env_kwargs)) as env:
        return env.spec.max_episode_steps if env.spec else None


def check_draws(config: Config) -> None:
    with closing(_make(config.env, config.env_kwargs)) as env:
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise InputError(f"{config.env} cannot draw pictures: it has no render mode 'rgb_array'.")


def _make(name: str, options: dict[str, Any]) -> gym.Env:
    try:
        return gym.make(name, **options)
    except (gym.error.Error, ImportError, TypeError, ValueError) as error:
        raise InputError(f"Cannot make the environment {name!r}: {error}") from None


def interface_of(config: Config) -> Interface:
    """Also the check, before any training, that the environment exists and is supported."""
    if config.uses_simulator:
        return CAR_INTERFACE
    if config.observation == "render":
        check_draws(config)
    with closing(make_env(config)) as env:
        return _interface(env, config)


def _interface(env: gym.Env, config: Config) -> Interface:
    try:
        observations = select_observation(env.observation_space, config)
    except (KeyError, TypeError):
        raise InputError(
            f"observation {config.observation!r} is no key of {env.observation_space}."
        ) from None
    interface = Interface.of(observations, env.action_space)
    if config.is_car_racing and isinstance(env.action_space, gym.spaces.Box):
        return interface.model_copy(update={"actions": CAR_ACTIONS})
    return interface
