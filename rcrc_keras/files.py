"""Where the bundled files are, and how files get read and written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rcrc_keras.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel carries notebooks/ and params/ inside the package; a checkout has them beside it.
_BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
NOTEBOOKS = _BUNDLE / "notebooks"
PARAMS = _BUNDLE / "params"
PARTIAL_PREFIX = ".partial-"
MAX_RECORD_BYTES = 10_000_000


def checked_file(path: Path, max_bytes: int = MAX_RECORD_BYTES) -> Path:
    """The path, if reading it will end. In someone else's folder it could be a pipe or a link to a device."""
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is too large: the limit is {max_bytes:,} bytes.")
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file.")
    return path


def contents_of(folder: Path, marker: str) -> list[str]:
    """The names in a folder that we may write to: one that is missing, empty, or holds our `marker` file."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder.")
    # File managers leave hidden files and desktop.ini, and papermill saves its notebook before that runs.
    paths = [p for p in folder.glob("[!.]*") if p.name != "desktop.ini" and p.suffix != ".ipynb"]
    names = sorted(path.name for path in paths)
    if names and marker not in names:
        raise InputError(f"{folder} holds other files ({', '.join(names[:3])}). Choose an empty folder.")
    return names


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` in one step, so a kill or a full disk leaves the old file."""
    partial = path.with_name(PARTIAL_PREFIX + path.name)
    try:
        partial.unlink(missing_ok=True)  # one that is there already could be a link to any other file
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):  # a full disk names no file
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def _sync_folder(folder: Path) -> None:
    """Make a renaming outlast a power cut. Windows and some network drives cannot do this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
