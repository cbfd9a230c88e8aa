"""Functions that make environments. Settings and files hold only a factory's name, never its code."""

import hashlib
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any, TypeVar

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

PREFIX = "factory/"
Factory = Callable[..., gym.Env]
SomeFactory = TypeVar("SomeFactory", bound=Factory)


def register_factory(factory: SomeFactory) -> SomeFactory:
    """Let this process use agents and runs that were trained on `factory`. It also works as a decorator."""
    name = factory_name(factory)
    # From Gymnasium's registry it travels to the workers, like any environment registered in a notebook.
    gym.registry[name] = EnvSpec(name, entry_point=factory)
    return factory


def factory_name(factory: Factory) -> str:
    """The same in every process. Lambdas, inner functions and partials are told apart by their contents."""
    if isinstance(factory, type | FunctionType) and "<" not in factory.__qualname__:
        return PREFIX + factory.__name__
    name = getattr(factory, "__name__", type(factory).__name__).strip("<>")
    return f"{PREFIX}{name}.{hashlib.sha256(repr(_contents(factory)).encode()).hexdigest()[:8]}"


def _contents(value: Any, depth: int = 6) -> Any:
    """What `value` is made of, without addresses, paths or bytecode, which differ between processes."""
    if value is None or isinstance(value, str | int | float):
        return value
    parts: Any
    if isinstance(value, partial):
        parts = (value.func, value.args, value.keywords)
    elif isinstance(value, FunctionType) and "<" in value.__qualname__:
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = (value.__code__, value.__defaults__, value.__kwdefaults__, captured)
    elif isinstance(value, CodeType):
        parts = (value.co_names, value.co_consts)
    elif isinstance(value, tuple | list | dict):
        parts = value.items() if isinstance(value, dict) else value
    elif hasattr(value, "__name__"):
        return value.__name__, _contents(getattr(value, "__self__", None), depth - 1) if depth else None
    elif hasattr(value, "tolist"):
        return value.tolist()
    else:
        parts = (type(value), getattr(value, "__dict__", None))
    return [_contents(part, depth - 1) for part in parts] if depth > 0 else None
