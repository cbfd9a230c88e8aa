"""One clock for us and the peers: the CPU time of training, which stands still during validation."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from time import process_time
from typing import Any

import psutil

SPACING = 1.1  # each validation comes after this many times the time of the one before
PICTURE_SPACING = 1.4  # since there one can take as long as a minute of training


@dataclass
class Stopwatch:
    """It starts when it is made, and `goes_on` until a validation reaches `target` or comes after `limit`."""

    target: float
    limit: float
    due: float
    on_pictures: bool = False
    curve: list[dict[str, float]] = field(default_factory=list)
    goes_on: bool = True
    _paused: float = 0

    def __post_init__(self) -> None:
        self.start_up = self._clock()

    def _clock(self) -> float:
        """Doom's engine is a child process. Finding those takes too long for the quick tasks."""
        if not self.on_pictures:
            return process_time()
        own = psutil.Process()
        running = sum(sum(child.cpu_times()[:2]) for child in own.children())
        return process_time() + sum(own.cpu_times()[2:4]) + running

    @property
    def seconds(self) -> float:
        return self._clock() - self.start_up - self._paused

    @property
    def is_due(self) -> bool:
        return self.seconds >= self.due

    def validate(self, frames: int, play: Callable[[], float]) -> bool:
        """Whether the score is the best so far."""
        seconds, score = self.seconds, play()
        self.curve.append({"seconds": seconds, "frames": frames, "validation": score})
        self._paused += self.seconds - seconds
        self.due, self.goes_on = (
            min((PICTURE_SPACING if self.on_pictures else SPACING) * seconds, self.limit),
            seconds < self.limit and score < self.target,
        )
        return all(score >= point["validation"] for point in self.curve)

    def record(self) -> dict[str, Any]:
        return {"start_up": self.start_up, "curve": self.curve}


def answer(train: Callable[..., dict[str, Any]]) -> None:
    """As a program, which reads its request as JSON and prints what happened as JSON."""
    print(json.dumps(train(**json.loads(sys.argv[1]))))
