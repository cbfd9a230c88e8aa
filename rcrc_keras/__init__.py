"""Control from pixels with fixed random networks."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, because TensorFlow takes seconds to import.
_HOMES = {
    "CarRacingVectorEnv": "envs.car_racing.vector_env",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
