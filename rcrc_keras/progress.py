"""One progress bar for terminals, JupyterLab and papermill."""

import io
import sys
from collections.abc import Iterable
from threading import RLock
from typing import Any, TextIO

from tqdm import tqdm

tqdm.set_lock(RLock())  # its own is a semaphore, which is reported as leaked when a kernel is shut down


def progress_bar(iterable: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A tqdm with the given options: a widget in JupyterLab, and text on the terminal elsewhere."""
    options = {"mininterval": 1.0, **options}
    if not (shell := _kernel_shell()):
        return tqdm(iterable, **options)
    # Front ends with a person at them accept input(); papermill does not.
    if shell.get_parent()["content"].get("allow_stdin"):
        from tqdm.notebook import tqdm as widget

        return widget(iterable, **options)
    return tqdm(iterable, file=_terminal(), dynamic_ncols=True, **options)


def tell(message: str) -> None:
    """Print a notice without breaking a bar. A notebook would show stderr in red, as if it were an error."""
    tqdm.write(message, file=sys.stdout if _kernel_shell() else sys.stderr)


def _kernel_shell() -> Any:
    """A process that has not loaded IPython is no kernel, and is spared the import."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def _terminal() -> TextIO:
    """The stream that the kernel was started with. Its sys.stderr would store each update in the notebook."""
    try:
        descriptor = sys.stderr.fileno()
    except io.UnsupportedOperation:  # The kernel has left descriptor 2 alone.
        descriptor = 2
    return open(descriptor, "w", closefd=False)
