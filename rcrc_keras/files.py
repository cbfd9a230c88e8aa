"""Where the bundled files are, and how every file gets written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries notebooks/ and params/ inside the package; a checkout has them beside it.
_BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
NOTEBOOKS = _BUNDLE / "notebooks"
PARAMS = _BUNDLE / "params"
PARTIAL_PREFIX = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` in one step, so a kill or a full disk leaves the old file."""
    partial = path.with_name(PARTIAL_PREFIX + path.name)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
