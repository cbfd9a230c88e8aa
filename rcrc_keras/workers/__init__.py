"""Where episodes are played: in this process, in others on this machine, or on a Dask cluster."""

from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

import numpy as np
from loky import cpu_count

from rcrc_keras.errors import InputError
from rcrc_keras.workers.gradual import GradualWorkers
from rcrc_keras.workers.jobs import Workers
from rcrc_keras.workers.local import LocalWorkers

MAX_LOCAL_WORKERS = 256
__all__ = ["Workers", "check_worker_count", "open_workers", "split"]


def open_workers(
    workers: int | Workers | None = None,
    scheduler: Any = None,
    useful: int = MAX_LOCAL_WORKERS,
    is_light: bool = False,
) -> AbstractContextManager[Workers]:
    """A context in which several calls of `train` or `evaluate` share their processes.

    Args:
        workers: How many; by default one for each core. One worker is your own process.
        scheduler: A Dask address or client, to use a cluster's workers instead.
        useful: Start no more than this.
        is_light: The work may be done before they would have started, so by default begin in this process.

    Example:
        >>> with rc.open_workers(1) as pool:
        ...     results = [rc.evaluate(agent, 2, seed, pool, progress=False) for seed in (0, 100)]
    """
    check_worker_count(workers)
    if isinstance(workers, Workers):
        return nullcontext(workers)
    if scheduler:
        from rcrc_keras.workers.cluster import ClusterWorkers  # Dask is slow to import

        return closing(ClusterWorkers(scheduler))
    count = min(workers or cpu_count(), useful)
    kind = GradualWorkers if is_light and not workers else LocalWorkers
    return closing(kind(count) if count > 1 else Workers())


def check_worker_count(workers: int | Workers | None) -> None:
    if isinstance(workers, int) and not 1 <= workers <= MAX_LOCAL_WORKERS:
        raise InputError(f"workers must be from 1 to {MAX_LOCAL_WORKERS}, got {workers}.")


def split(count: int, batch_size: int, multiple: int = 2) -> list[np.ndarray]:
    """The indices of each batch. Where there are enough, their number is a multiple of `multiple`."""
    return np.array_split(np.arange(count), min(multiple * -(-count // (multiple * batch_size)), count))
