"""The leaves of an observation that are numbers or choices."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt

from rcrc_keras.errors import InputError

LARGEST_BOUND = 1e6  # environments write larger ones to mean that there is none
type Keys = tuple[int | str, ...]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    def __eq__(self, other: object) -> bool:
        """Pydantic's own would also compare the arrays that are cached."""
        return isinstance(other, Frozen) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class Leaf(Frozen):
    path: Keys = ()  # the keys that lead to it through dicts and tuples

    def pick(self, observations: Sequence[Any]) -> Sequence[Any]:
        return [reduce(getitem, self.path, each) for each in observations] if self.path else observations


class Numbers(Leaf):
    """With `counts`, each number is a choice and becomes one-hot."""

    counts: tuple[PositiveInt, ...] = ()
    starts: tuple[int, ...] = ()

    def encode(self, observations: Sequence[Any]) -> np.ndarray:
        rows = np.array(self.pick(observations), float).reshape(len(observations), -1)
        return one_hot(rows, self.counts, self.starts, "observation") if self.counts else rows


def one_hot(rows: np.ndarray, counts: tuple[int, ...], starts: tuple[int, ...], what: str) -> np.ndarray:
    """1 for each choice that was made, and 0 for the others."""
    choices = (rows - starts).T
    marks = np.hstack([made[:, None] == np.arange(n) for made, n in zip(choices, counts, strict=True)])
    if marks.sum() != choices.size:
        raise InputError(f"an {what} is not one of the environment's choices.")
    return marks.astype(float)


def choices_of(space: gym.Space) -> dict[str, Any]:
    """The `counts` and `starts` of a space of choices."""
    if isinstance(space, gym.spaces.Discrete):
        return {"counts": (int(space.n),), "starts": (int(space.start),)}
    if isinstance(space, gym.spaces.MultiDiscrete):
        return {"counts": space.nvec.ravel().tolist(), "starts": space.start.ravel().tolist()}
    return {}


def bounds_of(space: gym.Space) -> list[tuple[float, float]]:
    """For each number, what is mapped to −1 and 1. So (−1, 1) leaves it as it is."""
    if not isinstance(space, gym.spaces.Box):
        return [(-1, 1)] * gym.spaces.flatdim(space)
    pairs = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    return [(low, high) if -LARGEST_BOUND < low < high < LARGEST_BOUND else (-1, 1) for low, high in pairs]


def leaves(space: gym.Space, path: Keys = ()) -> Iterator[tuple[Keys, gym.Space]]:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        for key, inner in space.items() if isinstance(space, gym.spaces.Dict) else enumerate(space):
            yield from leaves(inner, (*path, key))
    elif choices_of(space) or isinstance(space, gym.spaces.Box | gym.spaces.MultiBinary):
        yield path, space
    else:
        raise InputError(
            "Observations must be Box, Discrete, MultiDiscrete or MultiBinary, or a Tuple or Dict of these; "
            f"got {space}." + (" Name another key in the setting `observation`." if path else "")
        )
