"""Giving jobs to Dask workers, and watching over them until the results are in."""

import asyncio
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from copy import copy
from functools import partial
from importlib.util import find_spec
from typing import Any, Self, TypeVar
from uuid import uuid4

import distributed
import gymnasium as gym
import numpy as np
from dask.utils import funcname
from joblib import cpu_count

from rcrc_keras.errors import InputError
from rcrc_keras.progress import tell
from rcrc_keras.workers.dask_clients import connect, local_cluster
from rcrc_keras.workers.jobs import Job

MAX_LOCAL_WORKERS = 256
VACANT_SECONDS = 60  # how long to wait while the scheduler has no worker that takes jobs
_ANSWER_SECONDS = 4
_LOST = "The connection to the Dask scheduler was lost."
Result = TypeVar("Result")


class Workers:
    """`revive` replaces local processes that have died. A cluster's are its owner's to replace."""

    def __init__(self, client: distributed.Client, revive: Callable[[], None] | None = None) -> None:
        self.client = client
        self._revive = revive
        self._registry: dict[str, Any] = {}
        self._check: Callable[[], None] | None = None
        self._advised = threading.Event()  # shared with the copies

    def knowing(self, env: str) -> Self:
        """The same workers, able to make `env` even if only this process has registered it."""
        workers = copy(self)
        workers._registry = {env: gym.registry[env]} if env in gym.registry else {}
        return workers

    def checking(self, check: Callable[..., None], *arguments: Any) -> Self:
        """The same workers, which call `check` before every job. So those that join late call it too."""
        workers = copy(self)
        workers._check = partial(check, *arguments)
        return workers

    def map(self, function: Callable[..., Result], jobs: Iterable[tuple]) -> list[Result]:
        return list(self.results(function, jobs))

    def everywhere(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function` on as many workers as there are, which also warms them up side by side."""
        return self.map(function, [arguments] * max(len(self._roll_call() or ()), 1))[0]

    def results(self, function: Callable[..., Result], jobs: Iterable[tuple]) -> Iterator[Result]:
        """`function(*job)` for each job, in order. Dask redoes the jobs of a worker that dies."""
        futures = []
        try:
            for job in jobs:
                parcel = Job(function, job, self._registry, self._check).parcel()
                futures.append(self._submit(parcel, f"{funcname(function)}-{uuid4()}"))
            while futures:
                yield pickle.loads(self._wait_for(futures[0]))
                del futures[0]
        except distributed.KilledWorker:
            raise InputError(
                "Workers keep dying, perhaps for lack of memory. Try fewer, or a run with a lower batch_size."
            ) from None
        except distributed.client.FutureCancelledError, distributed.comm.CommClosedError:
            raise InputError(_LOST) from None
        except ModuleNotFoundError as error:
            raise self._missing(error) from None
        finally:
            for future in futures:
                future.release()

    def _submit(self, parcel: bytes, key: str) -> distributed.Future:
        if self.client.status != "running":
            raise InputError(_LOST)
        return self.client.submit(pickle.loads, parcel, key=key)

    def _wait_for(self, future: distributed.Future) -> bytes:
        # A worker can die between finishing a job and handing over the result, so watch over both.
        async def fetch() -> bytes:
            return await future

        loop = self.client.loop.asyncio_loop  # type: ignore[union-attr]
        fetching = asyncio.run_coroutine_threadsafe(fetch(), loop)
        vacant = 0  # counted rather than read from a clock, which would include a laptop's sleep
        try:
            while not wait([fetching], timeout=1).done:
                if self._revive:
                    self._revive()
                workers = self._roll_call()
                if any(worker["status"] == "running" for worker in workers or ()):
                    vacant = 0
                    continue
                if not vacant and not self._revive:
                    tell(f"{_vacancy(workers)} Waiting for up to {VACANT_SECONDS} s.")
                vacant += 1 if workers is not None else 1 + _ANSWER_SECONDS
                if vacant >= VACANT_SECONDS:
                    raise InputError(f"Gave up after {VACANT_SECONDS} s. {_vacancy(workers)}")
            return fetching.result()
        finally:
            fetching.cancel()

    def _roll_call(self) -> list[dict[str, Any]] | None:
        """What the scheduler knows of each worker, or None if it does not answer."""
        if self.client.status != "running":
            return None
        try:
            identity = self.client.scheduler.identity  # type: ignore[union-attr]
            answer = self.client.sync(identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS)
        except OSError:
            return None
        for address, worker in answer["workers"].items():
            if worker["nthreads"] > 1 and not self._advised.is_set():
                self._advised.set()
                tell(
                    f"The worker {address} has {worker['nthreads']} threads, but a process plays one batch "
                    f"at a time. Start it with `--nworkers {worker['nthreads']} --nthreads 1` to use them."
                )
        return list(answer["workers"].values())

    def _missing(self, error: ModuleNotFoundError) -> InputError:
        """A worker without this package cannot say who it is, so all are asked."""
        found = self.client.run(find_spec, error.name, on_error="ignore")
        lacking = [address for address, spec in found.items() if spec is None]
        who = f"The worker {lacking[0]}" if lacking else "A worker"
        others = f" ({len(lacking)} workers in all)" if len(lacking) > 1 else ""
        return InputError(
            f"{who} cannot import {error.name or error}{others}. Every worker needs the same rcrc-keras "
            "as this process, and the modules of your environment."
        )


def _vacancy(workers: list[dict[str, Any]] | None) -> str:
    if workers is None:
        return "The Dask scheduler does not answer."
    if any(worker["status"] == "paused" for worker in workers):
        return "The Dask workers have paused for lack of memory; they need a higher `--memory-limit`."
    return "The Dask scheduler has no workers; `dask worker ADDRESS` starts one."


def split(count: int, batch_size: int) -> list[np.ndarray]:
    """The indices of each batch. Rounding depends on a batch's shape, so the worker count plays no part."""
    even_number = 2 * -(-count // (2 * batch_size))
    return np.array_split(np.arange(count), min(even_number, count))


@contextmanager
def open_workers(
    workers: int | Workers | None = None,
    scheduler: str | distributed.Client | None = None,
    useful: int = MAX_LOCAL_WORKERS,
) -> Iterator[Workers]:
    """`workers` processes (by default one for each core, and never more than `useful`), or a cluster's.

    Pass what this yields as the `workers` of `train` or `evaluate` to start the processes only once.
    """
    check_worker_count(workers)
    if isinstance(workers, Workers):
        yield workers
    elif isinstance(scheduler, distributed.Client):
        yield Workers(scheduler)
    elif scheduler:
        with connect(scheduler) as client:
            yield Workers(client)
    else:
        with _local_workers(min(workers or cpu_count(), useful)) as local:
            yield local


def check_worker_count(workers: int | Workers | None) -> None:
    if isinstance(workers, int) and not 1 <= workers <= MAX_LOCAL_WORKERS:
        raise InputError(f"workers must be from 1 to {MAX_LOCAL_WORKERS}, got {workers}.")


@contextmanager
def _local_workers(count: int) -> Iterator[Workers]:
    with local_cluster(count) as (client, revive):
        yield Workers(client, revive)
