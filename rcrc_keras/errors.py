"""Errors whose message is meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A setting, file or folder cannot be used. The command prints the message with no traceback."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    nearest = get_close_matches(name.lower(), list(valid), n=1, cutoff=0)
    return InputError(f"Unknown {kind} {name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else ""))


def first_line(error: Exception) -> str:
    """A library's error, short enough to quote as the cause in ours."""
    if isinstance(error, KeyError):
        return f"it lacks {error}"[:200]
    return str(error).partition("\n")[0][:200] or type(error).__name__
