"""A digest of the user's code and data that a function reaches."""

import dis
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium as gym

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DEPTH = 40


def digest_of(value: Any) -> str:
    return hashlib.sha256("\0".join(_contents(value, {})).encode()).hexdigest()[:12]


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
            return [
                value.__code__,
                value.__defaults__,
                value.__kwdefaults__,
                captured,
                _used(value, captured),
            ]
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


def _used(function: FunctionType, captured: list[Any]) -> list[Any]:
    """The globals that it names, the modules that it imports, and what it takes from the user's modules."""
    code, scope = function.__code__, function.__globals__
    used = [scope[name] for name in _names(code, "LOAD_GLOBAL", "LOAD_NAME") if name in scope]
    for name in _names(code, "IMPORT_NAME"):
        for candidate in (name, f".{name}") if scope.get("__package__") else (name,):
            with suppress(ImportError, ValueError):
                used.append(import_module(candidate, scope.get("__package__")))
    attributes, modules = _names(code, "LOAD_ATTR", "IMPORT_FROM"), set()
    for module in (used := captured + used):  # which grows, and so reaches submodules
        if isinstance(module, ModuleType) and _is_users(module) and module not in modules:
            modules.add(module)
            used += [vars(module)[name] for name in attributes if name in vars(module)]
    return used


def _names(code: CodeType, *operations: str) -> list[str]:
    names = [op.argval for op in dis.get_instructions(code) if op.opname in operations]
    names += [
        name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each, *operations)
    ]
    return [name for name in names if name[:2] != "__"]


def _is_users(value: Any) -> bool:
    """An installed library's code is known by its name, as an id is."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "builtins")
    name = name or "__main__"  # code that came from `exec`
    if name.partition(".")[0] in (*sys.stdlib_module_names, "rcrc_keras"):
        return False
    return not (getattr(sys.modules.get(name), "__file__", None) or "").startswith(_LIBRARIES)
