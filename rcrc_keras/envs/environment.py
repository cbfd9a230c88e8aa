"""From settings to an environment that any worker can make: its task, its interface and its time limit."""

import inspect
import pickle
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import cloudpickle
import gymnasium as gym
import numpy as np

from rcrc_keras.envs import calls
from rcrc_keras.envs.arena import GymnasiumArena
from rcrc_keras.envs.factories import Factory, factory_named, in_use
from rcrc_keras.envs.seeding import check_seeding
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.envs.task import Arena, Task, layers, task_named, task_of
from rcrc_keras.envs.trust import check_trusted, import_trusted
from rcrc_keras.errors import InputError
from rcrc_keras.settings.groups import EnvSettings

_FORGETFUL_WRAPPERS = (gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward)


@dataclass(frozen=True)
class Environment:
    settings: EnvSettings
    task: Task
    interface: Interface
    time_limit: int | None  # its own, where it declares one
    simulation: dict[str, Any] | None  # the options of its task's simulator, where that stands in
    factory: Factory | None

    @classmethod
    def of(cls, config: EnvSettings, stored: Interface | None = None) -> Self:
        """Also the check that it exists and is supported, and that an agent's `stored` interface fits it."""
        settings = config.group(EnvSettings)
        check_trusted(settings, stored_keys := getattr(config, "stored_keys", ()))
        factory = factory_named(settings.env)
        with in_use(settings.env, "env" not in stored_keys), closing(_make(settings, factory)) as env:
            task, found = task_of(env), Interface.of(env, settings, stored)
            limit, simulation = task.time_limit(env), task.simulation(env)
            check_seeding(env, lambda: _make(settings, factory))
        if stored:
            _check_fits(stored, found, settings.env)
            stored = stored.model_copy(
                update={"actions": stored.actions.model_copy(update={"dtype": found.actions.dtype})}
            )
        interface = stored or task.adjust(found)
        is_known = interface == task.simulated and settings.env_kwargs.keys() <= (simulation or {}).keys()
        return cls(settings, task, interface, limit, simulation if is_known else None, factory)

    @property
    def is_simulated(self) -> bool:
        return self.simulation is not None

    def unmodified(self, max_steps: int) -> Self:
        """Gymnasium's own, with its own time limit."""
        settings = self.settings.model_copy(update={"keep_time_limit": True, "max_steps": max_steps})
        return replace(self, settings=settings, simulation=None)

    def make(self, render: bool = False) -> gym.Env:
        limit = None if self.settings.keep_time_limit else self.settings.max_steps
        return _make(self.settings, self.factory, render, limit)

    def arena(self, seeds: Sequence[int], render: bool = False) -> Arena:
        if self.simulation is not None:
            return self.task.simulator(seeds, **self.simulation)
        # A user's own wrappers may remember earlier episodes, and their code may change under one name.
        is_reused = task_named(self.settings.env).is_reusable and not render
        kind = self.settings.model_dump_json() if is_reused else None
        return GymnasiumArena(lambda: self.make(render), self.task, self.interface, seeds, kind)

    def __str__(self) -> str:
        where = " in our simulator" * self.is_simulated
        return f"{self.settings.env}{where}, reading {self.interface.observed()}"

    def __reduce__(self) -> tuple[Any, ...]:
        """It takes Gymnasium's registry along, since it may use any id that the user's script has added."""
        return _with_registry, (
            {field.name: getattr(self, field.name) for field in fields(self)},
            self._registry,
        )

    @cached_property
    def _registry(self) -> tuple[bytes, ...]:
        entries = []
        for name, spec in gym.registry.items():
            with suppress(Exception):  # whatever an object's __reduce__ raises
                entries += [] if task_named(name).module else [cloudpickle.dumps(spec)]
        return tuple(entries)


def tuning_for(settings: EnvSettings) -> tuple[tuple[str, ...], dict[str, Any] | None]:
    """The names of its task's presets, and further values for it, or None if it cannot be made yet."""
    with (
        suppress(InputError),
        in_use(settings.env),
        closing(_make(settings, factory_named(settings.env))) as env,
    ):
        task = task_of(env)
        with suppress(InputError):  # the task's presets may yet choose among its observations
            if not Interface.of(env, settings).pictures:
                return (*task.presets_for(env), "vector"), task.tuning(env)
        return task.presets_for(env), task.tuning(env)
    return task_named(settings.env).presets, None


def _check_fits(agent: Interface, found: Interface, name: str) -> None:
    for what, own, other in (
        ("observations", agent.observed(), found.observed()),
        ("actions", agent.actions.space(), found.actions.space()),
    ):
        if own != other:
            raise InputError(f"The agent's {what} are {own:.300}, but those of {name} are {other:.300}.")


def _make(
    settings: EnvSettings, factory: Factory | None, render: bool = False, limit: int | None = None
) -> gym.Env:
    """`limit` takes the place of an id's own time limit."""
    name, task = settings.env, task_named(settings.env)
    task.import_extra()
    if ":" in name:
        import_trusted(name.partition(":")[0])
    options = dict(task.options(settings.env_kwargs))
    draws = render or settings.observation == "render"
    try:
        if factory:
            env = _call_factory(factory, options, draws)
        else:
            options |= {"render_mode": "rgb_array"} if draws else {}
            options = {"max_episode_steps": limit, "disable_env_checker": True} | options
            env = gym.make(name, **options)
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # each simulator has its own for a bad option
        if draws and "render_mode" in str(error):
            raise InputError(f"{name} cannot draw pictures: it takes no render_mode 'rgb_array'.") from error
        raise InputError(f"Cannot make the environment {name!r}: {error}") from error
    for layer in layers(env):
        if isinstance(layer, _FORGETFUL_WRAPPERS) and layer.update_running_mean:
            env.close()
            raise InputError(
                f"{name} has the wrapper {type(layer).__name__}, whose statistics would start anew in every "
                "episode and would not be saved with the agent. Leave it out."
            )
    env = task_of(env).wrap(env)
    return _observing_renders(env) if settings.observation == "render" else env


def _call_factory(factory: Factory, options: dict[str, Any], draws: bool) -> gym.Env:
    parameters = inspect.signature(factory).parameters
    takes_mode = "render_mode" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    limit = None if "max_episode_steps" in parameters else options.pop("max_episode_steps", None)
    env = factory(**options | ({"render_mode": "rgb_array"} if draws and takes_mode else {}))
    if not isinstance(env, gym.Env):
        raise InputError(f"A factory must return a gymnasium.Env, got {type(env).__name__}.")
    if draws and not env.unwrapped.render_mode:
        env.unwrapped.render_mode = "rgb_array"
    return gym.wrappers.TimeLimit(env, limit) if limit else env


def _observing_renders(env: gym.Env) -> gym.Env:
    calls.reset(env, 0)
    space = gym.spaces.Box(0, 255, calls.render(env).shape, np.uint8)
    return gym.wrappers.TransformObservation(env, lambda _: calls.render(env), space)


def _with_registry(values: dict[str, Any], entries: tuple[bytes, ...]) -> Environment:
    _register(entries)
    return Environment(**values)


@lru_cache(maxsize=1)
def _register(entries: tuple[bytes, ...]) -> None:
    for entry in entries:
        with suppress(ImportError):  # it may never be needed
            spec = pickle.loads(entry)
            gym.registry[spec.id] = spec
