"""One progress bar for terminals, JupyterLab and papermill."""

import io
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from tqdm import tqdm


def progress_bar(iterable: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A tqdm with the given options: a widget in JupyterLab, and text on the terminal elsewhere."""
    options = {"mininterval": 1.0, **options}
    # A process that has not loaded IPython is no kernel, and is spared the import.
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        return tqdm(iterable, **options)
    # Front ends with a person at them accept input(); papermill does not.
    if shell.get_parent()["content"].get("allow_stdin"):  # type: ignore[union-attr]
        from tqdm.notebook import tqdm as widget

        return widget(iterable, **options)
    return tqdm(iterable, file=_terminal(), dynamic_ncols=True, **options)


def tell(message: str) -> None:
    """Print a notice without breaking a bar."""
    tqdm.write(message, file=sys.stderr)


def _terminal() -> TextIO:
    """The stream that the kernel was started with. Its sys.stderr would store each update in the notebook."""
    try:
        descriptor = sys.stderr.fileno()
    except io.UnsupportedOperation:  # The kernel has left descriptor 2 alone.
        descriptor = 2
    return open(descriptor, "w", closefd=False)
