"""When a run ends. It follows from the history alone, so a resumed run ends where an unbroken one would."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rcrc_keras.scores import shown
from rcrc_keras.settings.groups import Budget, RunSettings

SMALLEST_GAIN = 0.005  # as a share of the range of the run's scores
type History = Sequence[Mapping[Any, float]]


def reason_to_stop(budget: Budget, history: History) -> str | None:
    if not history:
        return None
    last = history[-1]
    if budget.max_frames and last["frames"] >= budget.max_frames:
        return f"it had played its {budget.max_frames:,} frames"
    if budget.max_minutes and last["seconds"] >= 60 * budget.max_minutes:
        return f"its {budget.max_minutes:g} minutes were up"
    if len(history) >= budget.generations:
        return f"it had done its {budget.generations:,} generations"
    return _reason_in_scores(budget, history) if not math.isnan(last["validation"]) else None


def _reason_in_scores(budget: Budget, history: History) -> str | None:
    validated = [row for row in history if not math.isnan(row["validation"])]
    scores = [row["validation"] for row in validated]
    if budget.target_score is not None and scores[-1] >= budget.target_score:
        return f"validation had reached the target of {shown(budget.target_score)}"
    nearly_best = max(scores) - SMALLEST_GAIN * (max(scores) - min(*scores, history[0]["mean"]))
    peak, last = next(row for row in validated if row["validation"] >= nearly_best), validated[-1]
    waited = last["generation"] - peak["generation"]
    if budget.plateau and waited >= budget.plateau and peak["frames"] <= 2 / 3 * last["frames"]:
        return f"validation had not improved since generation {peak['generation']:.0f}"
    return None


def is_validation_due(settings: RunSettings, history: History, frames: float, length: float) -> bool:
    """For the generation after `history`, which ends at `frames`. `length` is its mean episode's."""
    if (len(history) + 1) % settings.validate_every:
        return False
    last = next((row["frames"] for row in reversed(history) if not math.isnan(row["validation"])), 0)
    cost = settings.validation_episodes * length
    return not settings.validation_share or cost <= settings.validation_share * (frames - last + cost)
