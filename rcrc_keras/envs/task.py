"""What is special about an environment. General code asks the task, and never which environment it has."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from rcrc_keras.envs.spaces.interface import Inputs, Interface
from rcrc_keras.errors import InputError
from rcrc_keras.settings.parts import TASKS

LONGEST_TRAINING_EPISODE = 5000  # frames, unless the user asks for more
# Given the indices of the running episodes, a policy returns their logits.
type Policy = Callable[[np.ndarray], np.ndarray]


class MissingExtraError(InputError):
    """The environment needs a package that is not installed."""


class Step(NamedTuple):
    rewards: np.ndarray
    over: np.ndarray
    terminal: np.ndarray  # over with no further reward to be had, rather than cut short


class Arena(Protocol):
    """A batch of episodes that end at different times. `active` holds the indices of those that run."""

    interface: Interface

    def __len__(self) -> int: ...
    def observe(self, active: np.ndarray, image_size: int) -> Inputs: ...
    def step(self, active: np.ndarray, actions: np.ndarray) -> Step: ...
    def close(self) -> None: ...


class Teacher(Protocol):
    """A small policy that reads a simulator's true state. Its arrays have an entry for each logit."""

    size: int  # weights
    noise_shape: np.ndarray  # how large a student's errors are, against each other
    large_errors: np.ndarray  # those that lose an episode

    def policy(self, arena: Any, weights: np.ndarray) -> Policy: ...


class Task:
    """The plain task, which any environment gets that no subclass claims."""

    class_name = ""  # of the environment, under its wrappers
    ids = "(?!)"  # a pattern, for when the environment cannot be made before its extra is imported
    extra, module = "", ""  # the extra to install, and its module that registers the ids
    presets: tuple[str, ...] = ("other",)  # RECIPE.NAME.yaml goes on top of the recipe's preset
    is_reusable = False  # slow to start, and known to forget its earlier episodes
    simulated: Interface | None = None  # that of its simulator

    def import_extra(self) -> Any:
        try:
            return self.module and import_module(self.module)
        except ImportError as error:
            raise MissingExtraError(
                f'That needs the extra {self.extra!r}: run pip install ".[{self.extra}]" ({error}).'
            ) from None

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """The keyword arguments for its constructor."""
        return given

    def wrap(self, env: gym.Env) -> gym.Env:
        return env

    def presets_for(self, env: gym.Env) -> tuple[str, ...]:
        return self.presets

    def tuning(self, env: gym.Env) -> dict[str, Any]:
        """Preset values that depend on the environment's options."""
        limit = self.time_limit(env)
        return {"max_steps": min(limit, LONGEST_TRAINING_EPISODE)} if limit else {}

    def adjust(self, interface: Interface) -> Interface:
        """Its own preprocessing and squashing. The agent keeps them."""
        return interface

    def time_limit(self, env: gym.Env) -> int | None:
        """The frames of an episode, where the environment declares them."""
        limits = [
            layer._max_episode_steps for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)
        ]
        return min(limits, default=None)

    def frames_a_second(self, env: gym.Env) -> float:
        return env.metadata.get("render_fps") or 30

    def is_terminal(self, info: Any) -> bool:
        """Whether an episode that says it has terminated has nothing left to gain."""
        return True

    def position(self, env: gym.Env) -> tuple[float, ...] | None:
        """Where the agent is, for drawing its path."""
        return None

    def simulation(self, env: gym.Env) -> dict[str, Any] | None:
        """The options with which `simulator` can stand in for this very environment, if any."""
        return None

    def simulator(self, seeds: Sequence[int], **options: Any) -> Arena:
        raise NotImplementedError

    def teacher(self) -> Teacher | None:
        return None


def layers(env: gym.Env) -> list[gym.Env]:
    """Its wrappers, from the outside in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


@cache
def _tasks() -> list[Task]:
    return [resolve_name(name)() for name in TASKS]


def task_of(env: gym.Env) -> Task:
    kinds = {kind.__name__ for kind in type(env.unwrapped).__mro__}
    return next((task for task in _tasks() if task.class_name in kinds), Task())


def task_named(env_id: str) -> Task:
    return next((task for task in _tasks() if re.match(task.ids, env_id.rpartition(":")[2])), Task())
