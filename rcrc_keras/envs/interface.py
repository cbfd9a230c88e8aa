"""What an agent must know of an environment: the shape of what it sees and how logits become actions."""

from typing import Any, Self

import gymnasium as gym
import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt

from rcrc_keras.config import Config
from rcrc_keras.envs.frames import blank_score, resize
from rcrc_keras.errors import InputError

MAX_VECTOR = 4096
MAX_LOGITS = 256
FULLEST = 0.96  # the share of its range that stands for a full action, which tanh never reaches


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")


class BoxActions(_Frozen):
    """action = clip(centre + spread · tanh(logit), low, high); a spread of 0 marks an unbounded action."""

    shape: tuple[PositiveInt, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @property
    def logits(self) -> int:
        return len(self.low)

    def squash(self, logits: Any, ops: Any = np) -> Any:
        """`ops` is NumPy or `keras.ops`."""
        low, high, centre, spread = np.array([self.low, self.high, self.centre, self.spread], np.float32)
        actions = ops.where(spread > 0, centre + spread * ops.tanh(logits), logits)
        return ops.reshape(ops.clip(actions, low, high), (-1, *self.shape))

    def logits_for(self, actions: np.ndarray) -> np.ndarray:
        """The inverse of `squash`, kept finite at the bounds."""
        low, high, centre, spread = np.array([self.low, self.high, self.centre, self.spread])
        actions = _as_rows(actions, self.shape).clip(low, high)
        shares = ((actions - centre) / np.where(spread > 0, spread, 1)).clip(-FULLEST, FULLEST)
        return np.where(spread > 0, np.arctanh(shares), actions)


class ChoiceActions(_Frozen):
    """Each choice is the largest of its own group of logits."""

    shape: tuple[PositiveInt, ...]
    counts: tuple[PositiveInt, ...]
    starts: tuple[int, ...]

    @property
    def logits(self) -> int:
        return sum(self.counts)

    def squash(self, logits: Any, ops: Any = np) -> Any:
        groups = zip(np.cumsum(self.counts), self.counts, self.starts, strict=True)
        choices = [ops.argmax(logits[:, end - count : end], axis=1) + start for end, count, start in groups]
        return ops.reshape(ops.stack(choices, axis=1), (-1, *self.shape))

    def logits_for(self, actions: np.ndarray) -> np.ndarray:
        """1 for each choice that was made, and 0 for the others."""
        choices = (_as_rows(actions, self.shape) - self.starts).T
        marks = np.hstack(
            [made[:, None] == np.arange(n) for made, n in zip(choices, self.counts, strict=True)]
        )
        if marks.sum() != choices.size:
            raise InputError("an action is not one of the environment's choices.")
        return marks.astype(float)


def _as_rows(actions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if actions.shape[1:] != shape or not np.isfinite(actions).all():
        raise InputError(f"each action must be finite and of shape {shape}; got shape {actions.shape[1:]}.")
    return actions.reshape(len(actions), -1)


# The paper's squashing: gas idles at a half, and the brake is off for every negative logit.
CAR_ACTIONS = BoxActions(shape=(3,), low=(-1, 0, 0), high=(1, 1, 1), centre=(0, 0.5, 0), spread=(1, 0.5, 1))


class Interface(_Frozen):
    observation_shape: tuple[PositiveInt, ...]
    white: float | None  # the value of a white pixel; None when observations are not pictures
    actions: BoxActions | ChoiceActions

    @classmethod
    def of(cls, observations: gym.Space, actions: gym.Space) -> Self:
        if not isinstance(observations, gym.spaces.Box):
            hint = " Name one key in the setting `observation`." if hasattr(observations, "keys") else ""
            raise InputError(f"Observations must be a Box, got {observations}.{hint}")
        shape, white = observations.shape, float(observations.high.max())
        is_picture = len(shape) in (2, 3) and min(shape[:2]) >= 8 and int(np.prod(shape[2:])) <= 4
        is_picture = is_picture and observations.low.min() == 0 and white in (1, 255)
        if not is_picture and np.prod(shape) > MAX_VECTOR:
            raise InputError(
                f"Observations must be pictures (height × width × channels, from 0 to 1 or 255) "
                f"or at most {MAX_VECTOR} numbers, got {observations}."
            )
        return cls(observation_shape=shape, white=white if is_picture else None, actions=_actions_of(actions))

    def input_shape(self, config: Config) -> tuple[int, ...]:
        if self.white is None:
            return (int(np.prod(self.observation_shape)),)
        return (config.image_size, config.image_size, int(np.prod(self.observation_shape[2:])))

    def readout_shape(self, config: Config) -> tuple[int, int]:
        visual = self.input_shape(config)[0] if self.white is None else config.extractors * config.features
        return visual + config.extractors * config.reservoir * config.has_reservoir + 1, self.actions.logits

    def prepare(self, observations: np.ndarray, config: Config) -> np.ndarray:
        """A batch of raw observations as the extractor takes it: small uint8 pictures or float32 vectors."""
        if observations.shape[1:] != self.observation_shape:
            raise InputError(
                f"Expected an observation of shape {self.observation_shape}, got {observations.shape[1:]}."
            )
        if not np.isfinite(observations).all():
            raise InputError("An observation holds NaN or infinity.")
        if self.white is None:
            return observations.reshape(len(observations), -1).astype(np.float32)
        frames = self._to_bytes(observations, self.white).reshape(*observations.shape[:3], -1)
        return resize(blank_score(frames) if config.is_car_racing else frames, config.image_size)

    @staticmethod
    def _to_bytes(pictures: np.ndarray, white: float) -> np.ndarray:
        if pictures.dtype == np.uint8 and white == 255:
            return pictures
        low, high = pictures.min(), pictures.max()
        if low < 0 or high > white or 0 < high <= 1 < white:
            raise InputError(f"Expected pixels in the range 0 to {white:g}, got {low:g} to {high:g}.")
        return np.rint(pictures * (255 / white)).astype(np.uint8)


CAR_INTERFACE = Interface(observation_shape=(96, 96, 3), white=255, actions=CAR_ACTIONS)


def _actions_of(space: gym.Space) -> BoxActions | ChoiceActions:
    actions: BoxActions | ChoiceActions
    if isinstance(space, gym.spaces.Discrete):
        actions = ChoiceActions(shape=(), counts=(int(space.n),), starts=(int(space.start),))
    elif isinstance(space, gym.spaces.MultiDiscrete):
        counts, starts = tuple(space.nvec.ravel().tolist()), tuple(space.start.ravel().tolist())
        actions = ChoiceActions(shape=space.shape, counts=counts, starts=starts)
    elif isinstance(space, gym.spaces.Box) and space.dtype.kind == "f":  # type: ignore[union-attr]
        low, high = space.low.ravel(), space.high.ravel()
        bottom, top = np.where(np.isfinite(low) & np.isfinite(high), [low, high], 0).astype(float)
        actions = BoxActions(
            shape=space.shape,
            low=tuple(low.tolist()),
            high=tuple(high.tolist()),
            centre=((top + bottom) / 2).tolist(),
            spread=((top - bottom) / 2).tolist(),
        )
    else:
        raise InputError(f"Actions must be a Box of floats, Discrete or MultiDiscrete, got {space}.")
    if actions.logits > MAX_LOGITS:
        raise InputError(f"At most {MAX_LOGITS} actions are supported, got {actions.logits}.")
    return actions
