"""Numba's disk cache, kept fresh and made to work from a read-only install."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba


def source_stamp(*files: str | Path, versions: str = "") -> str:
    """A `stamp` that changes with the files whose functions or constants a kernel takes in."""
    contents = b"".join(Path(file).read_bytes() for file in files)
    return hashlib.sha256(contents + versions.encode()).hexdigest()[:12]


def cached_njit(
    stamp: str = "", signature: Any = None, **options: Any
) -> Callable[[Callable[..., Any]], Any]:
    """`njit(cache=True)`. Numba watches only the function's own file; `stamp` stands for all else."""

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += stamp and f"_{stamp}"  # which names the cache's files
        with suppress(RuntimeError):  # neither the package nor the home folder can be written to
            return numba.njit(signature, cache=True, **options)(function)
        with suppress(RuntimeError, OSError):
            numba.config.CACHE_DIR = str(_private_folder())  # type: ignore[attr-defined]
            return numba.njit(signature, cache=True, **options)(function)
        return numba.njit(signature, **options)(function)

    return decorate


def _private_folder() -> Path:
    """The cache holds machine code, so nobody else may be able to write to it."""
    if os.name != "posix":  # where each user has a temporary folder
        return Path(tempfile.gettempdir(), "rcrc-keras")
    folder = Path(tempfile.gettempdir(), f"rcrc-keras-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise PermissionError(folder)
    return folder
