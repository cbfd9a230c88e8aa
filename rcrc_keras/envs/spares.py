"""Environments kept running between a worker's batches, because they are slow to start."""

import atexit
import threading

import gymnasium as gym

IDLE_SECONDS = 60  # then they are closed, so that a cluster's workers do not keep them after a run


class Spares:
    """Idle environments of one kind. Only those whose episodes depend on nothing but the seed belong here."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._kind = ""
        self._idle: list[gym.Env] = []
        self._timer: threading.Timer | None = None

    def take(self, kind: str) -> gym.Env | None:
        with self._lock:
            return self._idle.pop() if kind == self._kind and self._idle else None

    def keep(self, kind: str, envs: list[gym.Env]) -> None:
        with self._lock:
            if kind != self._kind:
                self.close()
            self._kind = kind
            self._idle += envs
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(IDLE_SECONDS, self.close)
            self._timer.daemon = True
            self._timer.start()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()


SPARES = Spares()
atexit.register(SPARES.close)
