"""A batch of episodes that end at different times, on our simulator or on Gymnasium itself."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from rcrc_keras.config import Config
from rcrc_keras.envs.car_racing.simulator import Simulator
from rcrc_keras.envs.making import check_draws, check_travels, check_trusted, extra_for, make_env
from rcrc_keras.envs.spaces.interface import CAR_ACTIONS, CAR_INTERFACE, Interface, select_observation
from rcrc_keras.envs.spares import SPARES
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
    """`interface` is that of a saved agent. Without it, the environment's spaces decide."""

    def __init__(
        self, config: Config, seeds: Sequence[int], render: bool = False, interface: Interface | None = None
    ) -> None:
        self._config = config
        # Only Doom and Atari are slow to start, and only they are known to forget their earlier episodes.
        self._is_reusable = bool(extra_for(config.env)) and not render
        self._kind = config.model_dump_json()
        self.envs: list[gym.Env] = []
        try:
            for _ in seeds:
                self.envs.append((self._is_reusable and SPARES.take(self._kind)) or make_env(config, render))
            if len({id(env.unwrapped) for env in self.envs}) < len(seeds):
                raise InputError(f"{config.env} must make a new environment each time that it is called.")
            self.interface = interface or _interface(self.envs[0], config)
            self._latest = [env.reset(seed=int(seed))[0] for env, seed in zip(self.envs, seeds, strict=True)]
        except BaseException:
            self._is_reusable = False
            self.close()
            raise

    def __len__(self) -> int:
        return len(self.envs)

    def observe(self, active: np.ndarray) -> np.ndarray:
        raw = [self.interface.read(self._latest[i], self._config) for i in active]
        return self.interface.prepare(np.stack(raw), self._config)

    def step(self, active: np.ndarray, actions: np.ndarray) -> Step:
        step = Step(np.empty(len(active)), np.empty(len(active), bool), np.empty(len(active), bool))
        actions = actions.astype(self.envs[0].action_space.dtype)
        # An environment that fails in a step, perhaps because its engine has died, must not be kept.
        is_reusable, self._is_reusable = self._is_reusable, False
        for row, i in enumerate(active):
            self._latest[i], reward, terminated, truncated, info = self.envs[i].step(actions[row][()])
            step.rewards[row], step.over[row] = reward, terminated or truncated
            step.terminal[row] = terminated and not info.get("lap_finished")
        self._is_reusable = is_reusable
        if not np.isfinite(step.rewards).all():
            raise InputError(f"{self._config.env} gave a reward that is NaN or infinite.")
        return step

    def close(self) -> None:
        envs, self.envs = self.envs, []
        if self._is_reusable:
            SPARES.keep(self._kind, envs)
        else:
            for env in envs:
                env.close()


def training_arena(config: Config, seeds: Sequence[int]) -> Arena:
    return (SimulatorArena if config.uses_simulator else GymnasiumArena)(config, seeds)


def interface_of(config: Config) -> Interface:
    """Also the check, before any training, that the environment exists and is supported."""
    if config.uses_simulator:
        return CAR_INTERFACE
    check_trusted(config)
    check_travels(config)
    if config.observation == "render":
        check_draws(config)
    with closing(make_env(config)) as env:
        return _interface(env, config)


def _interface(env: gym.Env, config: Config) -> Interface:
    try:
        observations = select_observation(env.observation_space, config)
    except KeyError, TypeError:
        raise InputError(
            f"observation {config.observation!r} is no key of {env.observation_space}."
        ) from None
    interface = Interface.of(observations, env.action_space, config.rescale)
    if config.is_car_racing and isinstance(env.action_space, gym.spaces.Box):
        return interface.model_copy(update={"actions": CAR_ACTIONS})
    return interface
