"""What a result was computed with. Nothing here identifies a person or a host."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from loky import cpu_count

from rcrc_keras import __version__

_LIBRARIES = ["keras", "gymnasium", "numpy", "scipy", "numba", "cma", "scikit-learn"]
_ENGINES = ["box2d-py", "box2d", "mujoco", "ale-py", "vizdoom"]


def versions() -> dict[str, str]:
    """Python and the libraries that can move a score, without importing them."""
    # An editable install keeps the number that it was installed with, whatever was pulled since.
    found = {"python": platform.python_version(), "rcrc-keras": __version__}
    for name in (os.environ.get("KERAS_BACKEND") or "tensorflow", *_LIBRARIES, *_ENGINES):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def hardware() -> dict[str, str | int]:
    """The CPU model, the cores that this process may use (container limits included), the OS and any GPU."""
    found: dict[str, str | int] = {"cpu": _cpu_model(), "cores": cpu_count()}
    found["os"] = f"{platform.system()} {platform.machine()}"
    return found | {"gpu": nvidia_gpu()} if nvidia_gpu() else found


@cache
def nvidia_gpu() -> str:
    try:
        names = subprocess.check_output(
            ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True
        )
    except OSError, subprocess.CalledProcessError:
        return ""
    return names.partition("\n")[0]


def _cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    # On Linux, platform.processor() gives at most the architecture.
    model = re.search(r"^model name\s*: (.+)", cpuinfo.read_text(), re.M) if cpuinfo.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
