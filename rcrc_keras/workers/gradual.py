"""This process at first, and others as well once the work has shown that it is worth starting them."""

import hashlib
import io
import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic

from rcrc_keras.workers.jobs import Workers
from rcrc_keras.workers.local import LocalWorkers

START_SECONDS = 2  # of work; a process takes about half as long to start
SHORTEST_JOB = 0.02  # seconds; sending a shorter one costs as much as it saves


class GradualWorkers(Workers):
    def __init__(self, count: int) -> None:
        self._others, self._seconds = LocalWorkers(count), 0.0
        self._starter = ThreadPoolExecutor(1)
        self._trial: Future | None = None

    @property
    def count(self) -> int:  # type: ignore[override]
        return self._others.count if self._are_ready() else 1

    def results[R](self, function: Callable[..., R], jobs: Iterable[tuple]) -> Iterator[R]:
        waiting = list(jobs)
        while waiting and not self._are_ready():
            job, began = waiting.pop(0), monotonic()
            (result,) = super().results(function, [job])
            self._seconds += (seconds := monotonic() - began)
            if not self._trial and self._seconds > START_SECONDS and seconds > SHORTEST_JOB:
                # Each plays this job again. If it cannot be sent, or their freshly imported modules give
                # another result, the work stays here for good.
                trial = self._others.results(
                    _repeats, [(function, job, _digest(result))] * self._others.count
                )
                self._trial = self._starter.submit(all, trial)
            yield result
        yield from self._others.results(function, waiting)

    def close(self) -> None:
        self._others.close()
        self._starter.shutdown()

    def _are_ready(self) -> bool:
        return bool(
            self._trial and self._trial.done() and not self._trial.exception() and self._trial.result()
        )


def _repeats(function: Callable, job: tuple, expected: bytes) -> bool:
    return _digest(function(*job)) == expected


def _digest(result: object) -> bytes:
    pickler = pickle.Pickler(file := io.BytesIO())
    pickler.fast = True  # so that only values count, and not which of them are the same object
    pickler.dump(result)
    return hashlib.sha256(file.getvalue()).digest()
