"""What an agent knows of an environment: an encoder for each leaf of an observation, and its actions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import gymnasium as gym
import numpy as np
from pydantic import NonNegativeInt, model_validator

from rcrc_keras.envs.spaces.actions import MAX_LOGITS, Actions, actions_of
from rcrc_keras.envs.spaces.pictures import MAX_CHANNELS, Picture
from rcrc_keras.envs.spaces.vectors import Frozen, Numbers, bounds_of, choices_of, leaves
from rcrc_keras.errors import InputError, first_line
from rcrc_keras.settings.groups import EnvSettings

MAX_VECTOR, MAX_PICTURES = 4096, 8
# A batch as an extractor takes it: uint8 for each picture, and then any numbers as one float32 matrix.
type Inputs = list[np.ndarray]


class Interface(Frozen):
    actions: Actions
    pictures: tuple[Picture, ...] = ()
    numbers: tuple[Numbers, ...] = ()
    vector_size: NonNegativeInt = 0  # of `numbers`, laid end to end
    bounds: tuple[tuple[float, float], ...] = ()  # for each of those, what is mapped to −1 and 1

    @classmethod
    def of(cls, env: gym.Env, settings: EnvSettings, like: Interface | None = None) -> Self:
        """`like` is a stored interface, whose choice of which leaves are pictures stands."""
        space, key = env.observation_space, settings.observation
        if key not in (None, "render") and not (isinstance(space, gym.spaces.Dict) and key in space.keys()):  # noqa: SIM118
            raise InputError(f"observation {key!r} is no key of {space}.")
        pictures, vectors = [], {}
        for path, leaf in leaves(space) if key in (None, "render") else leaves(space[key], (key,)):  # type: ignore[index]
            if (picture := Picture.of(path, leaf)) and _is_wanted(picture, settings.observation_kind, like):
                pictures.append(picture)
            else:
                vectors[path] = leaf
        size = sum(map(gym.spaces.flatdim, vectors.values()))
        lacks_picture = settings.observation_kind == "picture" and not pictures
        if size > MAX_VECTOR or len(pictures) > MAX_PICTURES or not (size or pictures) or lacks_picture:
            raise InputError(
                f"Observations must be up to {MAX_PICTURES} pictures (with a lower bound, and up to "
                f"{MAX_CHANNELS} channels) and at most {MAX_VECTOR} numbers, got {space} with "
                f"observation_kind {settings.observation_kind!r}."
            )
        return cls(
            actions=actions_of(env.action_space, settings.squashing),
            pictures=tuple(pictures),
            numbers=tuple(Numbers(path=path, **choices_of(leaf)) for path, leaf in vectors.items()),
            vector_size=size,
            bounds=tuple(pair for leaf in vectors.values() for pair in bounds_of(leaf) if settings.rescale),
        )

    def observed(self) -> str:
        """In words. An agent can play wherever this and its actions' space are the same."""
        parts = [f"a picture {p.shape} from {p.low:g} to {p.high:g}{_at(p.path)}" for p in self.pictures]
        where = "".join(
            _at(n.path) + (f" as choices among {list(n.counts)}" if n.counts else "") for n in self.numbers
        )
        return " and ".join(parts + [f"a vector of {self.vector_size} numbers{where}"] * bool(self.numbers))

    def encode(self, observations: Sequence[Any], image_size: int) -> Inputs:
        try:
            inputs = [picture.encode(observations, image_size) for picture in self.pictures]
            return [*inputs, self._vectors(observations)] if self.numbers else inputs
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"Expected an observation with {self.observed()}, got a {type(observations[0]).__name__} "
                f"({first_line(error)}). It is the first of the values that `reset` and `step` return."
            ) from None

    def _vectors(self, observations: Sequence[Any]) -> np.ndarray:
        parts = [numbers.encode(observations) for numbers in self.numbers]
        vectors = np.hstack(parts) if len(parts) > 1 else parts[0]
        if vectors.shape[1] != self.vector_size:
            raise InputError(
                f"Expected an observation of {self.vector_size} numbers, got {vectors.shape[1]}."
            )
        if not np.isfinite(vectors).all():
            raise InputError("An observation holds NaN or infinity.")
        if self.bounds:
            vectors = (vectors - self._scaling[0]) / self._scaling[1]
        return vectors.astype(np.float32)

    @cached_property
    def _scaling(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array(self.bounds).T
        return (high + low) / 2, (high - low) / 2

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        """A stored one could claim anything."""
        inputs = max(self.vector_size, sum(sum(numbers.counts) for numbers in self.numbers))
        has_wide_picture = any(picture.channels > MAX_CHANNELS for picture in self.pictures)
        if (
            inputs > MAX_VECTOR
            or self.actions.logits > MAX_LOGITS
            or self.pictures[MAX_PICTURES:]
            or has_wide_picture
        ):
            raise ValueError("its observations or actions are too large")
        return self


def _is_wanted(picture: Picture, kind: str, like: Interface | None) -> bool:
    if like:
        return picture.path in [known.path for known in like.pictures]
    return picture.is_likely(MAX_VECTOR) if kind == "auto" else kind == "picture"


def _at(path: tuple) -> str:
    return f" at {list(path)}" if path else ""
