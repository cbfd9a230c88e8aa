"""Settings that were read from an agent or a run folder must not choose code for us to run."""

import os
import re
import sys
from collections.abc import Collection
from importlib import import_module
from typing import Any

from rcrc_keras.errors import InputError
from rcrc_keras.settings.groups import EnvSettings

# Text in a stored option could lead an environment to a file, a program or a module.
_LOCATING_KEY = re.compile(r"path|file|dir\b|folder|args|module|entry|command", re.I)
_PLAIN_TEXT = re.compile(r"\w[\w-]*|[A-Z#. \n]*")  # one word, or the map of a maze


def check_trusted(settings: EnvSettings, stored_keys: Collection[str]) -> None:
    module, is_named, _ = settings.env.partition(":")
    if "env" in stored_keys and is_named and module not in sys.modules:
        raise InputError(
            f"This environment is in the module {module!r}, and a stored agent or run never imports code. "
            f"If you trust that module, import it first, or pass --import {module} to the command."
        )
    if "env_kwargs" in stored_keys and _locates(settings.env_kwargs):
        raise InputError(
            f"Stored env_kwargs may name a file, a program or a module: {str(settings.env_kwargs)[:200]}. "
            "If you trust them, pass them yourself as env_kwargs, or each with --env-kwarg."
        )


def import_trusted(module: str) -> None:
    """A module that the user named. It may lie in the current folder, where commands do not look."""
    if module not in sys.modules and (here := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.append(here)
    try:
        import_module(module)
    except ImportError as error:
        raise InputError(f"Cannot import {module}: {error}") from None


def _locates(value: Any, key: str = "") -> bool:
    if isinstance(value, dict):
        return any(_locates(inner, f"{key} {name}") for name, inner in value.items())
    if isinstance(value, list | tuple):
        return any(_locates(inner, key) for inner in value)
    return isinstance(value, str) and bool(_LOCATING_KEY.search(key) or not _PLAIN_TEXT.fullmatch(value))
