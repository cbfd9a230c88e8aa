"""Functions that make environments. Settings and files hold only a factory's name, never its code.

A name is the one that the user registered, or else the function's own with a digest of what it is made of.
"""

import dis
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType, FunctionType
from typing import Any

import gymnasium as gym

from rcrc_keras.envs.digests import digest_of
from rcrc_keras.errors import InputError

PREFIX = "factory/"
_TAG = f"@py{sys.version_info.major}{sys.version_info.minor}"  # digests differ between versions of Python
type Factory = Callable[..., gym.Env]

_named: dict[str, Factory] = {}  # the name is their whole identity
_offered: dict[str, Factory] = {}  # by the function's own name; a digest is taken when they are used
_pinned: dict[str, Factory] = {}
_digests: dict[str, str] = {}  # of each pinned one, when we last used it


def register_factory[F: Factory](factory: F, name: str | None = None) -> F:
    """Let this process use agents and runs that were trained on a factory. It also works as a decorator.

    Args:
        factory: A function or class that makes an environment.
        name: The factory then counts as the same environment as any other of that name, whatever its code.

    Example:
        >>> @rc.register_factory
        ... def short_pole():
        ...     return gym.make("CartPole-v1", max_episode_steps=50)
    """
    if name is None:
        _offered[_own_name(factory)] = factory
    else:
        _named[PREFIX + name.removeprefix(PREFIX)] = factory
    return factory


def pinned_name(env: Any) -> Any:
    """The name under which a factory, as it is now, will be found. An id stays as it is."""
    factory = _offered.get(env) if isinstance(env, str) and env not in _named else env
    if not callable(factory):
        return env
    if names := [name for name, known in _named.items() if known is factory]:
        return names[-1]
    name = f"{_own_name(factory)}{_TAG}.{digest_of(factory)}"
    _pinned[name] = _frozen(factory)
    _digests[name] = digest_of(_pinned[name])
    return name


@contextmanager
def in_use(name: str, is_checked: bool = False) -> Iterator[None]:
    """A factory may change its own data while we use it. A change at any other time makes it another."""
    kin = [known for known in _pinned if undigested(known) == undigested(name)]
    steady = [known for known in kin if digest_of(_pinned[known]) == _digests[known]]
    if is_checked and name in set(kin).difference(steady, _named):
        raise InputError(
            f"The data that {undigested(name)} reads has changed since these settings were made. Make them "
            "again, or pass what varies in env_kwargs."
        )
    try:
        yield
    finally:
        _digests.update({known: digest_of(_pinned[known]) for known in steady})


def is_same_env(stored: str, name: str) -> bool:
    """A factory's digest counts only if it was taken as we would take it now."""
    return stored == name or (_TAG in name and _TAG not in stored and undigested(stored) == undigested(name))


def undigested(name: str) -> str:
    return name.partition("@")[0].partition(".")[0] if name.startswith(PREFIX) else name


def factory_named(name: str) -> Factory | None:
    """None for a Gymnasium id."""
    if not name.startswith(PREFIX):
        return None
    if name in _named or name in _pinned:
        return (_pinned | _named)[name]
    if (today := pinned_name(undigested(name))) != undigested(name) and is_same_env(name, today):
        return _pinned[today]
    if any(undigested(known) == undigested(name) for known in _pinned):
        raise InputError(
            f"{name} was other code than the factory here. Pass that as env. {renaming_hint(name)}"
        )
    raise InputError(
        f"This environment comes from the function {undigested(name).removeprefix(PREFIX)!r}, and only "
        "its name is stored. Pass the function as env, or call register_factory on it first."
    )


def renaming_hint(name: str) -> str:
    return f"If it is still the same environment, say so with register_factory(factory, name={name!r})."


def _own_name(factory: Factory) -> str:
    return PREFIX + getattr(factory, "__name__", type(factory).__name__).strip("<>")


def _frozen(factory: Factory) -> Factory:
    """A copy that keeps the variables as they are now, since the user's loop may move on."""
    if not isinstance(factory, FunctionType) or not (
        factory.__module__ == "__main__" or "<" in factory.__qualname__
    ):
        return factory
    if any(op.opname in ("STORE_GLOBAL", "STORE_DEREF") for op in dis.get_instructions(factory)):
        return factory
    cells = tuple(CellType(cell.cell_contents) for cell in factory.__closure__ or ())
    variables = dict(factory.__globals__)
    return FunctionType(
        factory.__code__, variables, None, factory.__defaults__, cells, factory.__kwdefaults__
    )
