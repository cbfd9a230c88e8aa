"""How a job travels to a Dask worker and runs there.

Jobs and results travel as bytes, so the scheduler needs nothing but Dask, and a worker is set up and
checked before it imports what the job names.
"""

import io
import os
import pickle
import platform
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import cloudpickle
import gymnasium as gym
import numpy as np
from distributed import get_worker
from threadpoolctl import threadpool_limits

from rcrc_keras import __version__
from rcrc_keras.errors import InputError
from rcrc_keras.provenance import versions
from rcrc_keras.settings.threads import WORKER_VARIABLES

# Neither building a Keras model nor most environments may share a process with another thread's.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    function: Callable[..., Any]
    arguments: tuple
    registry: dict[str, Any]  # Gymnasium's entries that the worker may lack
    check: Callable[[], None] | None  # raises an InputError on a worker that is unfit for the job

    def parcel(self) -> bytes:
        """Unpickling this runs the job, and gives its packed result."""
        return pickle.dumps(_Parcel(pack(self)))


@dataclass(frozen=True)
class _Parcel:
    job: bytes

    def __reduce__(self) -> tuple:
        return _run, (_installation(), self.job)


def _run(expected: dict[str, str], packed: bytes) -> bytes:
    with _ONE_AT_A_TIME:
        _use_one_thread()
        _check_installation(expected)
        job = pickle.loads(packed)
        gym.registry.update(job.registry)
        if job.check:
            try:
                job.check()
            except InputError as error:
                raise InputError(f"The worker {get_worker().address} cannot take part. {error}") from None
        return pack(job.function(*job.arguments))


@cache
def _use_one_thread() -> None:
    os.environ.update(WORKER_VARIABLES)
    threadpool_limits(1)


@cache
def _installation() -> dict[str, str]:
    return versions() | {
        "rcrc-keras": __version__,
        "python": ".".join(platform.python_version_tuple()[:2]),
        "KERAS_BACKEND": os.environ.get("KERAS_BACKEND", "tensorflow"),
    }


def _check_installation(expected: dict[str, str]) -> None:
    """A run's manifest records the versions of the user's process, so they must be the ones that played."""
    differences = [
        f"{name} {found} rather than {expected[name]}"
        for name, found in _installation().items()
        if expected.get(name, found) != found
    ]
    if differences:
        raise InputError(
            f"The worker {get_worker().address} has {', '.join(differences)}. "
            "Give it the same as this process has, and restart it."
        )


def pack(value: Any) -> bytes:
    """A pickle in which a Gram matrix takes a half or a quarter of the room, and loses no bit."""
    with io.BytesIO() as file:
        _Packer(file).dump(value)
        return file.getvalue()


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not _is_symmetric(value):
            return super().reducer_override(value)
        triangle = value[np.tri(len(value), dtype=bool)]
        with np.errstate(over="ignore"):
            single = triangle.astype(np.float32)
        # The order in memory decides which BLAS kernel later reads the matrix, and so the rounding.
        order = "C" if value.flags.c_contiguous else "F"
        shortest = single if np.array_equal(single, triangle) else triangle
        return _mirrored, (shortest, len(value), order, value.dtype)


def _is_symmetric(value: Any) -> bool:
    if not (type(value) is np.ndarray and value.ndim == 2 and value.dtype in (np.float32, np.float64)):
        return False
    bits = value.view(f"i{value.itemsize}")
    return value.flags.forc and np.array_equal(bits, bits.T)


def _mirrored(triangle: np.ndarray, size: int, order: Literal["C", "F"], dtype: np.dtype) -> np.ndarray:
    matrix, lower = np.empty((size, size), triangle.dtype), np.tri(size, dtype=bool)
    matrix[lower] = matrix.T[lower] = triangle
    return (matrix if order == "C" else matrix.T).astype(dtype, copy=False)
