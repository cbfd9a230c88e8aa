"""Functions that make environments. Settings and files hold only a factory's name, never its code.

A name is the one that the user registered, or else the function's own with a digest of what it is made of.
"""

import dis
import hashlib
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium as gym

from rcrc_keras.errors import InputError

PREFIX = "factory/"
_TAG = f"@py{sys.version_info.major}{sys.version_info.minor}"  # digests differ between versions of Python
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DEPTH = 40
type Factory = Callable[..., gym.Env]

_named: dict[str, Factory] = {}  # the name is their whole identity
_offered: dict[str, Factory] = {}  # by the function's own name; a digest is taken when they are used
_pinned: dict[str, Factory] = {}


def register_factory[F: Factory](factory: F, name: str | None = None) -> F:
    """Let this process use agents and runs that were trained on `factory`. It also works as a decorator.

    With a `name`, the factory counts as the same environment as any other of that name, whatever its code.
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
    digest = hashlib.sha256("\0".join(_contents(factory, {})).encode()).hexdigest()
    name = f"{_own_name(factory)}{_TAG}.{digest[:12]}"
    _pinned[name] = _frozen(factory)
    return name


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


def _contents(value: Any, seen: dict[int, Any], depth: int = _DEPTH) -> Iterator[str]:
    """The user's code and data that `value` reaches, without addresses or paths."""
    if value is None or isinstance(value, str | bytes | int | float | complex | range):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted("\0".join(_contents(item, seen, depth - 1)) for item in value)
    elif depth and id(value) not in seen:
        seen[id(value)] = value  # kept, so that its id is not used again
        yield type(value).__name__
        for part in _parts(value):
            yield from _contents(part, seen, depth - 1)


def _parts(value: Any) -> list[Any]:
    match value:
        case tuple() | list():
            return list(value)
        case dict():
            return [part for pair in value.items() for part in pair]
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case property() | staticmethod() | classmethod():
            return [getattr(value, "fget", None) or value.__wrapped__]  # type: ignore[union-attr]
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case ModuleType():
            return [value.__name__]
        case FunctionType():
            captured = [cell.cell_contents for cell in value.__closure__ or ()]
            if not _is_users(value):
                return [value.__module__, value.__qualname__, captured, value.__defaults__]
            used = _lookups(value.__code__, value.__globals__, ("LOAD_GLOBAL", "LOAD_NAME"))
            for module in [m for m in used + captured if isinstance(m, ModuleType) and _is_users(m)]:
                used += _lookups(value.__code__, vars(module), ("LOAD_ATTR",))
            return [value.__code__, value.__defaults__, value.__kwdefaults__, captured, used]
        case type() if _is_users(value):
            members = {key: item for key, item in vars(value).items() if callable(item) or key[:2] != "__"}
            return [value.__bases__, members]
        case type():
            return [value.__module__, value.__qualname__]
        case gym.Space():  # whose random generator moves on
            return [repr(value)]
    if hasattr(value, "__array__"):
        return [value.__array__().tolist()]
    if not hasattr(value, "__dict__"):  # such as a path or a date
        return [re.sub(r" at 0x\w+", "", repr(value))]
    state = {key: item for key, item in vars(value).items() if _is_users(value) or key[:1] != "_"}
    return [type(value), getattr(value, "__name__", None), state]


def _lookups(code: CodeType, scope: dict[str, Any], operations: tuple[str, ...]) -> list[Any]:
    """What those operations may take from `scope`. An attribute is not the global that shares its name."""
    names = [op.argval for op in dis.get_instructions(code) if op.opname in operations]
    inner = [_lookups(each, scope, operations) for each in code.co_consts if isinstance(each, CodeType)]
    return list(chain((scope[name] for name in names if name in scope and name[:2] != "__"), *inner))


def _is_users(value: Any) -> bool:
    """An installed library's code is known by its name, as an id is."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "builtins")
    name = name or "__main__"  # code that came from `exec`
    if name.partition(".")[0] in (*sys.stdlib_module_names, "rcrc_keras"):
        return False
    return not (getattr(sys.modules.get(name), "__file__", None) or "").startswith(_LIBRARIES)
