"""The tasks that params/suite-tasks.yaml lists, and those of their environments that are ours."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from rcrc_keras.envs.factories import register_factory
from rcrc_keras.errors import unknown_name
from rcrc_keras.settings.presets import PRESETS, read_preset

PICTURES = "pictures"  # the group whose target is the peer's own best score
TOLERANCE = 0.03  # a score within this share of the quoted one reaches it


@dataclass(frozen=True)
class SuiteTask:
    name: str
    group: str
    env: str
    quoted: float | None = None
    budget: dict[str, float] = field(default_factory=dict)
    ours: dict[str, Any] = field(default_factory=dict)
    peer: dict[str, Any] | None = None

    @property
    def threshold(self) -> float:
        return np.nan if self.quoted is None else self.quoted - TOLERANCE * abs(self.quoted)

    @property
    def presets(self) -> list[str]:
        """The default, and then the task's own where it has one."""
        return [name for name in ("evolve", f"tuned-{self.name}") if name in PRESETS]


def suite_tasks(names: list[str]) -> list[SuiteTask]:
    """A name is that of a task or of a group."""
    specs = read_preset("suite-tasks")
    recurrent = {"popgym": {"peer": specs["cartpole-no-velocities"]["peer"]}}
    tasks = [SuiteTask(name, **recurrent.get(spec["group"], {}) | spec) for name, spec in specs.items()]
    known = {*specs, *(task.group for task in tasks)}
    for name in set(names) - known:
        raise unknown_name("task", name, known)
    return [task for task in tasks if {task.name, task.group} & set(names)]


def _only(readings: list[int], env: gym.Env) -> gym.Env:
    high = env.observation_space.high[readings]  # type: ignore[attr-defined]
    return gym.wrappers.TransformObservation(env, lambda state: state[readings], gym.spaces.Box(-high, high))


def cartpole_without_velocities(render_mode: str | None = None) -> gym.Env:
    return _only([0, 2], gym.make("CartPole-v1", render_mode=render_mode, disable_env_checker=True))


def pendulum_without_velocity(render_mode: str | None = None) -> gym.Env:
    return _only([0, 1], gym.make("Pendulum-v1", render_mode=render_mode, disable_env_checker=True))


def inverted_pendulum_in_thousands(render_mode: str | None = None) -> gym.Env:
    """As a sensor might report it: in millimetres and milliradians, around 5,000."""
    env = gym.make("InvertedPendulum-v5", render_mode=render_mode)
    return gym.wrappers.TransformObservation(env, lambda state: 1000 * state + 5000, env.observation_space)


for _factory in cartpole_without_velocities, pendulum_without_velocity, inverted_pendulum_in_thousands:
    register_factory(_factory, name=_factory.__name__)
