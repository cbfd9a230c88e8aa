"""Dask workers: processes on this machine, or those of an existing cluster."""

import asyncio
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import cache
from typing import Any, Self, TypeVar

import dask.config
import distributed
import gymnasium as gym
import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from rcrc_keras.errors import InputError

MAX_LOCAL_WORKERS = 256
CONNECT_SECONDS = 10
VACANT_SECONDS = 60  # how long to wait while the scheduler has no worker at all
_LOOPBACK = "127.0.0.1"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"), "1")
# TensorFlow leaves oneDNN off on some x86 processors, where it speeds up our batches. The user's own
# process keeps TensorFlow's choice, because oneDNN can be very slow at convolving a single picture.
ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
WORKER_VARIABLES = _ONE_THREAD | ({ONEDNN: os.environ.get(ONEDNN, "1")} if _IS_X86 else {})
_LOCAL_SETTINGS = {
    "distributed.scheduler.worker-ttl": None,  # a laptop may sleep; a dead process drops its connection
    "distributed.admin.tick.limit": "1 week",
}
Result = TypeVar("Result")


class Workers:
    def __init__(self, client: distributed.Client, revive: Callable[[], None] = lambda: None) -> None:
        self.client = client
        self._revive = revive
        self._registry: dict[str, Any] = {}

    def knowing(self, env: str) -> Self:
        """The same workers, able to make `env` even if only this process has registered it."""
        workers = copy(self)
        workers._registry = {env: gym.registry[env]} if env in gym.registry else {}
        return workers

    def map(self, function: Callable[..., Result], jobs: Iterable[tuple]) -> list[Result]:
        return list(self.results(function, jobs))

    def everywhere(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function` on as many workers as there are, which also warms them up side by side."""
        return self.map(function, [arguments] * max(len(self.client.nthreads()), 1))[0]

    def results(self, function: Callable[..., Result], jobs: Iterable[tuple]) -> Iterator[Result]:
        """`function(*job)` for each job, in order. Dask redoes the jobs of a worker that dies."""
        futures = [self.client.submit(_run, _Job(function, job, self._registry), pure=False) for job in jobs]
        try:
            while futures:
                yield self._wait_for(futures[0])
                del futures[0]
        except distributed.KilledWorker:
            raise InputError(
                "Workers keep dying, perhaps for lack of memory. Try fewer, or a run with a lower batch_size."
            ) from None
        except distributed.client.FutureCancelledError:
            raise InputError("The connection to the Dask scheduler was lost.") from None
        finally:
            for future in futures:
                future.release()

    def _wait_for(self, future: distributed.Future) -> Any:
        # A worker can die between finishing a job and handing over the result, so watch over both.
        async def fetch() -> Any:
            return await future

        loop = self.client.loop.asyncio_loop  # type: ignore[union-attr]
        fetching = asyncio.run_coroutine_threadsafe(fetch(), loop)
        vacant = 0
        try:
            while vacant < VACANT_SECONDS:
                if wait([fetching], timeout=1).done:
                    return fetching.result()
                self._revive()
                vacant = 0 if self.client.nthreads() else vacant + 1
        finally:
            fetching.cancel()
        raise InputError(
            f"The Dask scheduler has had no workers for {VACANT_SECONDS} s. Start `dask worker`."
        )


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
        with _connect(scheduler) as client:
            yield Workers(client)
    else:
        with _local_workers(min(workers or cpu_count(), useful)) as local:
            yield local


def check_worker_count(workers: int | Workers | None) -> None:
    if isinstance(workers, int) and not 1 <= workers <= MAX_LOCAL_WORKERS:
        raise InputError(f"workers must be from 1 to {MAX_LOCAL_WORKERS}, got {workers}.")


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


@contextmanager
def _local_workers(count: int) -> Iterator[Workers]:
    """Workers are started as programs, so a user's script needs no `if __name__ == "__main__"`."""
    processes: list[subprocess.Popen] = []

    def top_up() -> None:
        processes[:] = [process for process in processes if process.poll() is None]
        processes.extend(_start_worker(cluster.scheduler_address) for _ in range(count - len(processes)))

    def stop() -> None:
        for process in processes:
            process.kill()
            process.wait()

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
        cluster = distributed.LocalCluster(
            n_workers=0,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False, "http_prefix": "/"},
            silence_logs="CRITICAL",  # type: ignore[arg-type]
        )
        stack.enter_context(cluster)
        stack.callback(stop)
        top_up()
        client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        # Jobs sent before all have joined would queue on the first.
        while len(client.nthreads()) < count:
            if any(process.poll() is not None for process in processes):
                raise InputError("A worker stopped as it started. Run `dask worker --help` to see why.")
            time.sleep(0.05)
        yield Workers(client, top_up)


def _start_worker(address: str) -> subprocess.Popen:
    options = f"--nthreads 1 --no-nanny --memory-limit 0 --death-timeout 30 --host {_LOOPBACK} --no-dashboard"
    command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", address, *options.split()]
    return subprocess.Popen(
        [*command, "--dashboard-address", f"{_LOOPBACK}:0"],
        # The same import path, so that workers find the user's own environments.
        env=os.environ | WORKER_VARIABLES | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the parent
    )


class _Job:
    """Opaque to Dask, which would otherwise search the arguments for tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple, registry: dict[str, Any]) -> None:
        self.function, self.arguments, self.registry = function, arguments, registry


@cache
def _use_one_thread() -> None:
    os.environ.update(WORKER_VARIABLES)
    threadpool_limits(1)


def _run(job: _Job) -> Any:
    _use_one_thread()
    gym.registry.update(job.registry)
    return job.function(*job.arguments)
