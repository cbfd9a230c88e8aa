"""From settings to one Gymnasium environment: ids, factories, optional extras and time limits."""

import inspect
import re
import sys
from contextlib import closing
from importlib import import_module
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym

from rcrc_keras.config import Config
from rcrc_keras.envs.doom.contained import ContainedDoom, is_doom
from rcrc_keras.envs.factories import PREFIX
from rcrc_keras.errors import InputError
from rcrc_keras.settings.presets import DOOM_IDS


class Extra(NamedTuple):
    name: str
    ids: str
    module: str  # importing it registers the ids


EXTRAS = (
    Extra("atari", r"ALE/|\w+NoFrameskip-v\d", "ale_py"),
    Extra("doom", DOOM_IDS, "vizdoom.gymnasium_wrapper"),
)
# Text in a stored option could lead an environment to a file, a program or a module.
_LOCATING_KEY = re.compile(r"path|file|dir\b|folder|args|module|entry|command", re.I)
_PLAIN_TEXT = re.compile(r"\w[\w-]*|[A-Z#. \n]*")  # one word, or the map of a maze


class MissingExtraError(InputError):
    """The environment needs a package that is not installed."""


def extra_for(env: str) -> Extra | None:
    return next((extra for extra in EXTRAS if re.match(extra.ids, env.rpartition(":")[2])), None)


def import_extra(env: str) -> None:
    if extra := extra_for(env):
        try:
            module = import_module(extra.module)
        except ImportError as error:
            raise MissingExtraError(
                f'{env} needs the extra {extra.name!r}: run pip install ".[{extra.name}]" ({error}).'
            ) from None
        if extra.name == "atari":  # or it prints a banner
            module.ALEInterface.setLoggerMode(module.LoggerMode.Error)


def check_trusted(config: Config) -> None:
    """Settings that were read from an agent or a run folder must not choose code for us to run."""
    module, is_named, _ = config.env.partition(":")
    if "env" in config.stored_keys and is_named and module not in sys.modules:
        raise InputError(
            f"This environment is in the module {module!r}, and a stored agent or run never imports code. "
            f"If you trust that module, import it first, or pass --import {module} to the command."
        )
    if "env_kwargs" in config.stored_keys and _locates(config.env_kwargs):
        raise InputError(
            f"The stored env_kwargs may name a file, a program or a module: {str(config.env_kwargs)[:200]}. "
            "If you trust them, pass them yourself as env_kwargs, or each with --env-kwarg."
        )


def _locates(value: Any, key: str = "") -> bool:
    if isinstance(value, dict):
        return any(_locates(inner, f"{key} {name}") for name, inner in value.items())
    if isinstance(value, list):
        return any(_locates(inner, key) for inner in value)
    return isinstance(value, str) and bool(_LOCATING_KEY.search(key) or not _PLAIN_TEXT.fullmatch(value))


def check_travels(config: Config) -> None:
    if config.env.startswith(PREFIX):
        factory = _factory(config.env)
        try:
            cloudpickle.dumps(factory)
        except Exception as error:  # whatever an object's __reduce__ raises
            raise InputError(f"The workers cannot be sent {config.env}: {error}") from None


def make_env(config: Config, render: bool = False) -> gym.Env:
    options: dict[str, Any] = dict(config.env_kwargs)
    if not config.keep_time_limit:
        options.setdefault("max_episode_steps", config.max_steps)
    if render or config.observation == "render":
        options["render_mode"] = "rgb_array"
    env = _make(config.env, options)
    return gym.wrappers.AddRenderObservation(env) if config.observation == "render" else env


def own_limit(config: Config) -> int | None:
    """The environment's own limit on the frames of an episode."""
    with closing(_make(config.env, config.env_kwargs)) as env:
        for name in ("_max_episode_steps", "step_limit") if is_doom(env) else ("_max_episode_steps",):
            if env.has_wrapper_attr(name):
                return env.get_wrapper_attr(name)
        options = env.spec.kwargs if env.spec else {}
    ticks, skip = options.get("max_num_frames_per_episode"), options.get("frameskip")  # Atari's
    return -(-ticks // (skip if isinstance(skip, int) else 1)) if ticks else None


def check_draws(config: Config) -> None:
    with closing(_make(config.env, config.env_kwargs)) as env:
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise InputError(f"{config.env} cannot draw pictures: it has no render mode 'rgb_array'.")


def _make(name: str, options: dict[str, Any]) -> gym.Env:
    import_extra(name)
    try:
        env = _call_factory(name, options) if name.startswith(PREFIX) else gym.make(name, **options)
    except InputError:
        raise
    except Exception as error:  # each simulator has its own for a bad option
        raise InputError(f"Cannot make the environment {name!r}: {error}") from error
    return ContainedDoom(env) if is_doom(env) else env


def _factory(name: str) -> Any:
    if name not in gym.registry:
        raise InputError(
            f"This environment comes from the Python function {name.removeprefix(PREFIX)!r}, and only its "
            "name is stored. Pass the function as env, or call register_factory on it first."
        )
    return gym.registry[name].entry_point


def _call_factory(name: str, options: dict[str, Any]) -> gym.Env:
    """Not through `gym.make`, which would overwrite the spec of an environment that the factory wraps."""
    factory, options = _factory(name), dict(options)
    limit = options.pop("max_episode_steps", None)
    mode = None if _takes_render_mode(factory) else options.pop("render_mode", None)
    env = factory(**options)
    if not isinstance(env, gym.Env):
        raise InputError(f"{name} must return a gymnasium.Env, got {type(env).__name__}.")
    if mode:
        env.unwrapped.render_mode = mode
    return gym.wrappers.TimeLimit(env, limit) if limit else env


def _takes_render_mode(factory: Any) -> bool:
    parameters = inspect.signature(factory).parameters.values()
    return any(p.name == "render_mode" or p.kind is p.VAR_KEYWORD for p in parameters)
