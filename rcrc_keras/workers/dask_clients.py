"""Getting a Dask client: to an existing scheduler, or to processes started on this machine."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager

import dask.config
import distributed

from rcrc_keras.errors import InputError
from rcrc_keras.progress import tell
from rcrc_keras.settings.threads import WORKER_VARIABLES

CONNECT_SECONDS = 10
QUIET_SECONDS = 1  # how long to wait before saying so
_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    "distributed.scheduler.worker-ttl": None,  # a laptop may sleep; a dead process drops its connection
    "distributed.admin.tick.limit": "1 week",
}


def connect(address: str) -> distributed.Client:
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


@contextmanager
def local_cluster(count: int) -> Iterator[tuple[distributed.Client, Callable[[], None]]]:
    """A client, and a function that replaces dead workers.

    Workers are started as programs, so a user's script needs no `if __name__ == "__main__"`.
    """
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
        yield client, top_up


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
