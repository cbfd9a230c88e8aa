"""Execute one notebook with papermill, in a kernel of this interpreter."""

import logging
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError


class _OwnKernelManager(AsyncKernelManager):
    def __init__(self, **options: Any) -> None:
        # With no folders to search, Jupyter falls back on ipykernel under sys.executable.
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=specs, transport_encryption="auto", **options)


def execute(notebook: Path, executed: Path, parameters: dict[str, Any]) -> str | None:
    """Run `notebook` and save it as `executed`. Returns a short account of the error, if there was one."""
    # Papermill cannot parse an annotation such as `int | None`, and warns that the parameter is unknown.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        papermill.execute_notebook(
            _literal(notebook),
            _literal(executed),
            parameters,
            kernel_name=NATIVE_KERNEL_NAME,
            kernel_manager_class=_OwnKernelManager,
            progress_bar=False,
            # A kernel that is shut down in the middle of a cell, as on Ctrl-C, logs tracebacks of its own.
            extra_arguments=["--log-level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            return error.evalue
        return f"{error.ename} in cell [{error.exec_count}]: {error.evalue.strip()[:300]}"
    except DeadKernelError:
        return "its kernel died, perhaps for lack of memory"
    return None


def _literal(path: Path) -> str:
    """Papermill treats a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")
