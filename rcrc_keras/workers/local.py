"""Processes on this machine. They share its terminal, and a user's script needs no `__main__` guard."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import loky

from rcrc_keras.errors import InputError
from rcrc_keras.settings.threads import WORKER_VARIABLES
from rcrc_keras.workers.jobs import Workers, pack, run

MAX_DEATHS = 3  # in a row, with no result between them
CLOSING_SECONDS = 5  # for environments to close, before their processes are killed
_busy, _stopping = threading.Lock(), threading.Event()  # in a worker


class LocalWorkers(Workers):
    def __init__(self, count: int) -> None:
        self.count = count
        self._sent: set[Future] = set()
        self._start()

    def _start(self) -> None:
        # The workers' end of this pipe closes when we are done, and also if this process is killed.
        self._their_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._executor = loky.ProcessPoolExecutor(
            self.count, initializer=_set_up, initargs=(self._their_end,), env=WORKER_VARIABLES
        )

    def results[R](self, function: Callable[..., R], jobs: Iterable[tuple]) -> Iterator[R]:
        """When a process dies, the unfinished jobs are done again."""
        waiting, deaths = deque(pack(function, job) for job in jobs), 0
        futures: deque[Future] = deque()
        try:
            while waiting:
                try:
                    futures = futures or deque(map(self._submit, waiting))
                    result = futures[0].result()
                except loky.BrokenProcessPool as error:
                    futures.clear()
                    self.close()
                    self._start()
                    if (deaths := deaths + 1) == MAX_DEATHS:
                        raise InputError(_cause_of(error)) from None
                else:
                    del waiting[0], futures[0]
                    deaths = 0
                    yield result
        finally:
            for future in futures:
                future.cancel()

    def _submit(self, packed: bytes) -> Future:
        self._sent.add(future := self._executor.submit(_run_unless_stopping, packed))
        future.add_done_callback(self._sent.discard)
        return future

    def close(self) -> None:
        self._lifeline.close()
        is_stuck = bool(wait(list(self._sent), CLOSING_SECONDS).not_done)
        self._executor.shutdown(kill_workers=is_stuck)
        self._their_end.close()


def _cause_of(error: Exception) -> str:
    codes = str(error).partition("exit codes of the workers are ")[2].partition("\n")[0]
    if "SIGKILL" in codes:
        return "Workers keep being killed, perhaps for lack of memory. Try fewer, or a lower batch_size."
    return f"Workers keep ending in mid-episode {codes}. With workers=1 it runs in your own process."


def _set_up(lifeline: Any) -> None:
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")  # it would take a large model for a leak
    signal.signal(signal.SIGINT, _on_interrupt)
    threading.Thread(target=_stop_with_parent, args=(lifeline,), daemon=True).start()


def _on_interrupt(*_: Any) -> None:
    """Ctrl-C is for the parent. When that stops us, the job unwinds, and so its environments are closed."""
    if _stopping.is_set() and _busy.locked():
        raise KeyboardInterrupt


def _stop_with_parent(lifeline: Any) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv()
    _stopping.set()
    if os.name == "posix":  # which also wakes a job that sleeps
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
    time.sleep(CLOSING_SECONDS + 1)
    os._exit(1)  # the parent is dead, or it would have ended us by now


def _run_unless_stopping(packed: bytes) -> Any:
    with _busy:
        return None if _stopping.is_set() else run(packed)
