"""One clock for us and the peers: the CPU time of training, which stands still during validation."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from time import process_time
from typing import Any

SPACING = 1.1  # each validation comes after this many times the time of the one before


@dataclass
class Stopwatch:
    """It starts when it is made, and `goes_on` until a validation reaches `target` or comes after `limit`."""

    target: float
    limit: float
    due: float
    curve: list[dict[str, float]] = field(default_factory=list)
    start_up: float = field(default_factory=process_time)
    goes_on: bool = True
    _paused: float = 0

    @property
    def seconds(self) -> float:
        return process_time() - self.start_up - self._paused

    @property
    def is_due(self) -> bool:
        return self.seconds >= self.due

    def validate(self, frames: int, play: Callable[[], float]) -> bool:
        """Whether the score is the best so far."""
        seconds, score = self.seconds, play()
        self.curve.append({"seconds": seconds, "frames": frames, "validation": score})
        self._paused += self.seconds - seconds
        self.due, self.goes_on = (
            min(SPACING * seconds, self.limit),
            seconds < self.limit and score < self.target,
        )
        return all(score >= point["validation"] for point in self.curve)

    def record(self) -> dict[str, Any]:
        return {"start_up": self.start_up, "curve": self.curve}


def answer(train: Callable[..., dict[str, Any]]) -> None:
    """As a program, which reads its request as JSON and prints what happened as JSON."""
    print(json.dumps(train(**json.loads(sys.argv[1]))))
