"""Errors whose message is meant for the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# What other libraries call our settings.
_SYNONYMS = {
    "step_size": ("learning_rate", "lr"),
    "discount": ("gamma",),
    "trace_decay": ("lambda", "gae_lambda"),
    "population": ("popsize",),
    "max_frames": ("total_timesteps", "timesteps"),
    "max_steps": ("max_episode_steps",),
}
_LIKENESS = 0.8  # any lower, and one word passes for another


class InputError(ValueError):
    """A setting, file or folder cannot be used. The command prints the message with no traceback."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for an unknown name, with the valid one that it must stand for, if there is one."""
    typed, valid = name.lower(), list(valid)
    meant = [word for word in valid if typed in _SYNONYMS.get(word, ()) or sorted(typed) == sorted(word)]
    meant += get_close_matches(typed, valid, n=1, cutoff=_LIKENESS)
    choices = f" Choose from {', '.join(sorted(valid))}." if 0 < len(valid) <= 15 else ""
    return InputError(f"Unknown {kind} {name!r}." + (f" Did you mean {meant[0]!r}?" if meant else choices))


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which of several things an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {name!r}: {error}") from None


def first_line(error: Exception) -> str:
    """A library's error, short enough to quote as the cause in ours."""
    if hasattr(error, "errors"):  # pydantic's first line only counts them
        return error.errors()[0]["msg"][:200]
    if isinstance(error, KeyError):
        return f"it lacks {error}"[:200]
    return str(error).partition("\n")[0][:200] or type(error).__name__
