"""Giving jobs to a Dask cluster, and watching over it until the results are in.

Jobs and results travel as bytes, so the scheduler needs nothing but Dask, and a worker is set up and
checked before it imports what the job names.
"""

import asyncio
import os
import pickle
import platform
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import distributed

from rcrc_keras.errors import InputError, blaming
from rcrc_keras.progress import tell
from rcrc_keras.provenance import versions
from rcrc_keras.settings.threads import WORKER_VARIABLES
from rcrc_keras.workers.jobs import Workers, one_thread, pack, run

CONNECT_SECONDS = 10
QUIET_SECONDS = 1  # how long to wait before saying so
VACANT_SECONDS = 60  # how long to wait while the scheduler has no worker that takes jobs
_ANSWER_SECONDS = 4
_LOST = "The connection to the Dask scheduler was lost."
# Neither building a Keras model nor most environments may share a process with another thread's.
_ONE_AT_A_TIME = threading.Lock()


class ClusterWorkers(Workers):
    def __init__(self, scheduler: str | distributed.Client) -> None:
        self._is_ours, self._has_advised = isinstance(scheduler, str), False
        self.client = _connect(scheduler) if isinstance(scheduler, str) else scheduler

    @property
    def count(self) -> int:  # type: ignore[override]
        return max(len(self._roll_call() or ()), 1)

    def results[R](self, function: Callable[..., R], jobs: Iterable[tuple]) -> Iterator[R]:
        """Dask redoes the jobs of a worker that dies."""
        futures = []
        try:
            for job in jobs:
                if self.client.status != "running":
                    raise InputError(_LOST)
                parcel = pickle.dumps(_Parcel(pack(function, job)))
                futures.append(self.client.submit(pickle.loads, parcel, pure=False))
            while futures:
                yield pickle.loads(self._wait_for(futures[0]))
                del futures[0]
        except distributed.KilledWorker:
            raise InputError("Workers keep dying in the middle of an episode. Their logs say why.") from None
        except distributed.client.FutureCancelledError, distributed.comm.CommClosedError:
            raise InputError(_LOST) from None
        except ModuleNotFoundError as error:
            raise self._missing(error) from None
        finally:
            for future in futures:
                future.release()

    def close(self) -> None:
        if self._is_ours:
            self.client.close()

    def _wait_for(self, future: distributed.Future) -> bytes:
        # A worker can die between finishing a job and handing over the result, so watch over both.
        async def fetch() -> bytes:
            return await future

        loop = self.client.loop.asyncio_loop  # type: ignore[union-attr]
        fetching = asyncio.run_coroutine_threadsafe(fetch(), loop)
        vacant = 0  # counted rather than read from a clock, which would include a laptop's sleep
        try:
            while not wait([fetching], timeout=1).done:
                workers = self._roll_call()
                if any(worker["status"] == "running" for worker in workers or ()):
                    vacant = 0
                    continue
                if not vacant:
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
            if worker["nthreads"] > 1 and not self._has_advised:
                self._has_advised = True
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


def _connect(address: str) -> distributed.Client:
    """In a thread, because Dask's timeout misses a port that accepts and then says nothing, as HTTP does."""
    connecting: Future[distributed.Client] = Future()

    def attempt() -> None:
        try:
            connecting.set_result(distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except Exception as error:  # whatever else listens there decides the kind
            connecting.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    if not wait([connecting], QUIET_SECONDS).done:
        tell(f"Waiting for up to {CONNECT_SECONDS} s for a Dask scheduler at {address}.")
    try:
        return connecting.result(CONNECT_SECONDS)
    except Exception as error:
        cause = str(error) or "Check that this is its own port, and not its dashboard's."
        raise InputError(f"No Dask scheduler answers at {address}. {cause}") from None


@dataclass(frozen=True)
class _Parcel:
    """Unpickling this runs the job."""

    job: bytes

    def __reduce__(self) -> tuple:
        return _run_on_worker, (_installation(), self.job)


def _run_on_worker(expected: dict[str, str], job: bytes) -> bytes:
    """A run's manifest records the versions of the user's process, so they must be the ones that played."""
    with _ONE_AT_A_TIME, blaming(distributed.get_worker().address), one_thread():
        os.environ.update(WORKER_VARIABLES)
        for name, found in _installation().items():
            if expected.get(name, found) != found:
                raise InputError(
                    f"This worker has {name} {found} rather than {expected[name]}. Install the same."
                )
        return pickle.dumps(run(job))


@cache
def _installation() -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    return versions() | {"python": python, "KERAS_BACKEND": os.environ.get("KERAS_BACKEND", "tensorflow")}
