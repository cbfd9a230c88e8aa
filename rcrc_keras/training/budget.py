"""When a run ends. It follows from the history alone, so a resumed run ends where an unbroken one would."""

from collections.abc import Mapping, Sequence
from typing import Any

from rcrc_keras.settings.groups import Budget


def reason_to_stop(budget: Budget, history: Sequence[Mapping[Any, float]]) -> str | None:
    if not history:
        return None
    if budget.max_frames and history[-1]["frames"] >= budget.max_frames:
        return f"it had played its {budget.max_frames:,} frames"
    return (
        f"it had done its {budget.generations:,} generations" if len(history) >= budget.generations else None
    )
