"""How logits become actions."""

from functools import cached_property
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from pydantic import Field, PositiveInt

from rcrc_keras.envs.spaces.vectors import LARGEST_BOUND, Frozen, choices_of, one_hot
from rcrc_keras.errors import InputError

MAX_LOGITS = 256
FULLEST = 0.96  # the share of its range that stands for a full action, which tanh never reaches


class BoxActions(Frozen):
    """action = clip(centre + spread · tanh(logit), low, high); a spread of 0 marks an unbounded action.

    With the squashing "clip", the logit itself stands in place of its tanh.
    """

    shape: tuple[PositiveInt, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    centre: tuple[float, ...]
    spread: tuple[float, ...]
    dtype: Literal["float16", "float32", "float64"] = "float32"
    squashing: Literal["tanh", "clip"] = "tanh"

    @property
    def logits(self) -> int:
        return len(self.low)

    def space(self) -> str:
        return f"a Box of shape {self.shape} from {list(self.low)} to {list(self.high)}"

    def squash(self, logits: Any, ops: Any = np) -> Any:
        """`ops` is NumPy or `keras.ops`."""
        centre, spread, is_bounded, low, high = self._arrays
        actions = ops.where(
            is_bounded, centre + spread * (ops.tanh(logits) if self.squashing == "tanh" else logits), logits
        )
        # Clipped in the space's own type, since rounding afterwards could cross a bound.
        actions = ops.minimum(ops.maximum(ops.array(actions, self.dtype), low), high)
        return ops.reshape(actions, (-1, *self.shape))

    def as_input(self, logits: Any, ops: Any = np) -> Any:
        """The action on a scale of ±1, for an extractor that remembers it."""
        return ops.minimum(ops.maximum(logits, -1), 1)

    def logits_for(self, actions: np.ndarray) -> np.ndarray:
        """The inverse of `squash`, kept finite at the bounds."""
        low, high, centre, spread = np.array([self.low, self.high, self.centre, self.spread])
        actions = _as_rows(actions, self.shape).clip(low, high)
        shares = (actions - centre) / np.where(spread > 0, spread, 1)
        return np.where(
            spread > 0,
            np.arctanh(shares.clip(-FULLEST, FULLEST)) if self.squashing == "tanh" else shares,
            actions,
        )

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        centre, spread = np.array([self.centre, self.spread], np.float32)
        return centre, spread, spread > 0, *np.array([self.low, self.high], self.dtype)


class ChoiceActions(Frozen):
    """Each choice is the largest of its own group of logits."""

    shape: tuple[PositiveInt, ...]
    counts: tuple[PositiveInt, ...]
    starts: tuple[int, ...]
    dtype: str = Field("int64", pattern=r"^u?int(8|16|32|64)$")

    @property
    def logits(self) -> int:
        return sum(self.counts)

    @cached_property
    def groups(self) -> list[slice]:
        return [
            slice(end - n, end) for end, n in zip(np.cumsum(self.counts).tolist(), self.counts, strict=True)
        ]

    def space(self) -> str:
        return f"choices of shape {self.shape} among {list(self.counts)}, from {list(self.starts)}"

    def squash(self, logits: Any, ops: Any = np) -> Any:
        groups = zip(self.groups, self.starts, strict=True)
        choices = ops.array(
            [ops.argmax(logits[:, group], axis=1) + start for group, start in groups], self.dtype
        )
        return ops.reshape(ops.transpose(choices), (-1, *self.shape))

    def as_input(self, logits: Any, ops: Any = np) -> Any:
        groups = zip(self.groups, self.counts, strict=True)
        marks = [ops.argmax(logits[:, group], axis=1)[:, None] == ops.arange(n) for group, n in groups]
        return ops.array(ops.concatenate(marks, axis=1), "float32")

    def logits_for(self, actions: np.ndarray) -> np.ndarray:
        return one_hot(_as_rows(actions, self.shape), self.counts, self.starts, "action")


type Actions = BoxActions | ChoiceActions


def _as_rows(actions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if actions.shape[1:] != shape or not np.isfinite(actions).all():
        raise InputError(f"each action must be finite and of shape {shape}; got shape {actions.shape[1:]}.")
    return actions.reshape(len(actions), -1)


def actions_of(space: gym.Space, squashing: Any = "tanh") -> Actions:
    actions: Actions
    dtype: Any = str(space.dtype)
    if isinstance(space, gym.spaces.MultiBinary):
        space = gym.spaces.MultiDiscrete(np.full(space.shape, 2))
    if choices := choices_of(space):
        actions = ChoiceActions(shape=space.shape or (), dtype=dtype, **choices)
    elif isinstance(space, gym.spaces.Box) and dtype in ("float16", "float32", "float64"):
        low, high = np.array([space.low.ravel(), space.high.ravel()], float)
        bottom, top = np.where((low > -LARGEST_BOUND) & (high < LARGEST_BOUND), [low, high], 0)
        centre, spread = ((top + bottom) / 2).tolist(), ((top - bottom) / 2).tolist()
        actions = BoxActions(
            shape=space.shape,
            low=low.tolist(),
            high=high.tolist(),
            centre=centre,
            spread=spread,
            dtype=dtype,
            squashing=squashing,
        )
    else:
        raise InputError(
            f"Actions must be a Box of floats, Discrete, MultiDiscrete or MultiBinary, got {space}."
        )
    if actions.logits > MAX_LOGITS:
        raise InputError(f"At most {MAX_LOGITS} actions are supported, got {actions.logits}.")
    return actions
