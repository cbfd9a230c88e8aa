"""What an agent must know of an environment: the shape of what it sees and how logits become actions."""

import math
from typing import Any, Self

import gymnasium as gym
import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt

from rcrc_keras.config import Config
from rcrc_keras.envs.frames import blank_score, resize
from rcrc_keras.envs.spaces.observations import Part, choices_of, leaves, one_hot
from rcrc_keras.errors import InputError

MAX_VECTOR = 4096
MAX_CHANNELS = 16
MAX_LOGITS = 256
LARGEST_BOUND = 1e6  # environments write larger ones to mean that there is none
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
        return one_hot(_as_rows(actions, self.shape), self.counts, self.starts, "action")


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
    channels_first: bool = False  # also for a stack of pictures
    parts: tuple[Part, ...] = ()  # when an observation is not a single array
    bounds: tuple[tuple[float, float], ...] = ()  # for each number of a vector, what is mapped to −1 and 1

    @classmethod
    def of(cls, observations: gym.Space, actions: gym.Space, rescale: bool = False) -> Self:
        seen = _picture_of(observations) or _vector_of(observations, rescale)
        return cls(**seen, actions=_actions_of(actions))

    def input_shape(self, config: Config) -> tuple[int, ...]:
        size = math.prod(self.observation_shape)
        if self.white is None:
            return (size,)
        height, width = self.observation_shape[self.channels_first :][:2]
        return (config.image_size, config.image_size, size // (height * width))

    def readout_shape(self, config: Config) -> tuple[int, int]:
        visual = self.input_shape(config)[0] if self.white is None else config.extractors * config.features
        return visual + config.extractors * config.reservoir * config.has_reservoir + 1, self.actions.logits

    def read(self, observation: Any, config: Config) -> np.ndarray:
        """What the agent looks at in one observation, as an array."""
        chosen = select_observation(observation, config)
        return (
            np.concatenate([part.read(chosen) for part in self.parts]) if self.parts else np.asarray(chosen)
        )

    def prepare(self, observations: np.ndarray, config: Config) -> np.ndarray:
        """A batch of what `read` gives, as the extractor takes it: uint8 pictures or float32 vectors."""
        if observations.shape[1:] != self.observation_shape:
            raise InputError(
                f"Expected an observation of shape {self.observation_shape}, got {observations.shape[1:]}."
            )
        if not np.isfinite(observations).all():
            raise InputError("An observation holds NaN or infinity.")
        if self.white is None:
            vectors = observations.reshape(len(observations), -1)
            if self.bounds:
                low, high = np.array(self.bounds).T
                vectors = (vectors - (high + low) / 2) / ((high - low) / 2)
            return vectors.astype(np.float32)
        if self.channels_first:
            observations = np.moveaxis(observations, 1, 3)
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


def select_observation(observation: Any, config: Config) -> Any:
    return observation if config.observation in (None, "render") else observation[config.observation]


def _picture_of(space: gym.Space) -> dict[str, Any] | None:
    if not isinstance(space, gym.spaces.Box) or not 2 <= len(space.shape) <= 4:
        return None
    shape, size, white = space.shape, math.prod(space.shape), float(space.high.max())
    if space.low.min() != 0 or white not in (1, 255):
        return None
    first = len(shape) == 4 or (len(shape) == 3 and shape[0] < shape[2])
    height, width = shape[first:][:2]
    # A small grid with many planes is a board rather than a picture, and is read as a vector.
    if min(height, width) < 8 or size // (height * width) > (MAX_CHANNELS if size > MAX_VECTOR else 4):
        return None
    return {"observation_shape": shape, "white": white, "channels_first": first}


def _vector_of(space: gym.Space, rescale: bool) -> dict[str, Any]:
    found = list(leaves(space))
    if pictures := [part.path for part, leaf in found if _picture_of(leaf)]:
        raise InputError(
            f"A picture cannot be combined with other observations, and {pictures[0][0]!r} holds one. "
            "Name one key of a dict in the setting `observation`, or wrap the environment in a factory."
        )
    size = sum(gym.spaces.flatdim(leaf) for _, leaf in found)
    if not 0 < size <= MAX_VECTOR:
        raise InputError(
            f"Observations must be pictures (from 0 to 1 or 255, with up to {MAX_CHANNELS} channels) "
            f"or at most {MAX_VECTOR} numbers, got {space}."
        )
    bounds = [pair for _, leaf in found for pair in _bounds_of(leaf)] if rescale else []
    if isinstance(space, gym.spaces.Box):
        return {"observation_shape": space.shape, "white": None, "bounds": bounds}
    return {"observation_shape": (size,), "white": None, "bounds": bounds, "parts": [p for p, _ in found]}


def _bounds_of(space: gym.Space) -> list[tuple[float, float]]:
    """(−1, 1) leaves a number as it is."""
    if not isinstance(space, gym.spaces.Box):
        return [(-1, 1)] * gym.spaces.flatdim(space)
    pairs = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    return [(low, high) if -LARGEST_BOUND < low < high < LARGEST_BOUND else (-1, 1) for low, high in pairs]


def _actions_of(space: gym.Space) -> BoxActions | ChoiceActions:
    actions: BoxActions | ChoiceActions
    if isinstance(space, gym.spaces.MultiBinary):
        space = gym.spaces.MultiDiscrete(np.full(space.shape, 2))
    if choices := choices_of(space):
        actions = ChoiceActions(shape=space.shape or (), **choices)
    elif isinstance(space, gym.spaces.Box) and space.dtype.kind == "f":  # type: ignore[union-attr]
        low, high = space.low.ravel(), space.high.ravel()
        bottom, top = np.where((low > -LARGEST_BOUND) & (high < LARGEST_BOUND), [low, high], 0).astype(float)
        actions = BoxActions(
            shape=space.shape,
            low=tuple(low.tolist()),
            high=tuple(high.tolist()),
            centre=((top + bottom) / 2).tolist(),
            spread=((top - bottom) / 2).tolist(),
        )
    else:
        raise InputError(
            f"Actions must be a Box of floats, Discrete, MultiDiscrete or MultiBinary, got {space}."
        )
    if actions.logits > MAX_LOGITS:
        raise InputError(f"At most {MAX_LOGITS} actions are supported, got {actions.logits}.")
    return actions
