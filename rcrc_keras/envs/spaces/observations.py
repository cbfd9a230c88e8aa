"""Observations that are not one array: choices, tuples and dicts, laid end to end as a vector."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt

from rcrc_keras.errors import InputError


class Part(BaseModel):
    """The numbers that the keys in `path` lead to. With `counts`, each is a choice and becomes one-hot."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: tuple[int | str, ...]
    counts: tuple[PositiveInt, ...] = ()
    starts: tuple[int, ...] = ()

    def read(self, observation: Any) -> np.ndarray:
        for key in self.path:
            observation = observation[key]
        values = np.ravel(np.asarray(observation, float))
        return one_hot(values[None], self.counts, self.starts, "observation")[0] if self.counts else values


def one_hot(rows: np.ndarray, counts: tuple[int, ...], starts: tuple[int, ...], what: str) -> np.ndarray:
    """1 for each choice that was made, and 0 for the others."""
    choices = (rows - starts).T
    marks = np.hstack([made[:, None] == np.arange(n) for made, n in zip(choices, counts, strict=True)])
    if marks.sum() != choices.size:
        raise InputError(f"an {what} is not one of the environment's choices.")
    return marks.astype(float)


def choices_of(space: gym.Space) -> dict[str, Any] | None:
    """The `counts` and `starts` of a space of choices."""
    if isinstance(space, gym.spaces.Discrete):
        return {"counts": (int(space.n),), "starts": (int(space.start),)}
    if isinstance(space, gym.spaces.MultiDiscrete):
        return {"counts": space.nvec.ravel().tolist(), "starts": space.start.ravel().tolist()}
    return None


def leaves(space: gym.Space, path: tuple[int | str, ...] = ()) -> Iterator[tuple[Part, gym.Space]]:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        for key, inner in space.items() if isinstance(space, gym.spaces.Dict) else enumerate(space):
            yield from leaves(inner, (*path, key))
    elif (choices := choices_of(space)) or isinstance(space, gym.spaces.Box | gym.spaces.MultiBinary):
        yield Part(path=path, **choices or {}), space
    else:
        raise InputError(
            "Observations must be Box, Discrete, MultiDiscrete or MultiBinary, or a Tuple or Dict of these; "
            f"got {space}." + (" Name another key in the setting `observation`." if path else "")
        )
