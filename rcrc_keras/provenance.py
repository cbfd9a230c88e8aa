"""What a result was computed with. Nothing here identifies a person or a host."""

import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from joblib import cpu_count

_LIBRARIES = ["tensorflow", "keras", "gymnasium", "box2d", "numpy", "scipy", "numba", "cma", "scikit-learn"]


def versions() -> dict[str, str]:
    """Python and the libraries that can move a score, without importing them."""
    found = {"python": platform.python_version()}
    for name in ("rcrc-keras", *_LIBRARIES):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def hardware() -> dict[str, str | int]:
    """The CPU model, the cores that this process may use (container limits included) and the OS."""
    return {"cpu": _cpu_model(), "cores": cpu_count(), "os": f"{platform.system()} {platform.machine()}"}


def _cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    # On Linux, platform.processor() gives at most the architecture.
    model = re.search(r"^model name\s*: (.+)", cpuinfo.read_text(), re.M) if cpuinfo.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
