"""What all workers offer, and how a job travels to another process."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import cloudpickle
from threadpoolctl import ThreadpoolController

from rcrc_keras.errors import InputError


class Workers:
    """One worker, which is this process. So `print`, breakpoints and tracebacks work in an environment."""

    count = 1

    def results[R](self, function: Callable[..., R], jobs: Iterable[tuple]) -> Iterator[R]:
        """`function(*job)` for each job, in order."""
        for job in jobs:
            with one_thread():
                result = function(*job)
            yield result

    def close(self) -> None:
        pass


def one_thread() -> Any:
    """Within it, the number of cores cannot change the rounding."""
    return _libraries().limit(limits=1)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, and only those that are loaded are found)

    return ThreadpoolController()


def pack(function: Callable[..., Any], job: tuple) -> bytes:
    try:
        return cloudpickle.dumps((function, job))
    except Exception as error:  # whatever an object's __reduce__ raises
        raise InputError(f"The workers cannot be sent this environment: {error}. Use workers=1.") from None


def run(packed: bytes) -> Any:
    function, job = pickle.loads(packed)
    try:
        return function(*job)
    except Exception as error:
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:  # an environment's own kind of error may not survive the way back
            raise RuntimeError(f"{type(error).__name__}: {error}") from error
        raise
