"""Keras layers as plain data, which settings can hold and workers can be sent."""

import hashlib
import re
from collections.abc import Sequence
from typing import Self

import numpy as np

NAME = re.compile(r"keras@[0-9a-f]{12}")
# Keras numbers its layers as they are made, so running a notebook's cell again would change the name.
_INCIDENTAL = re.compile(r'_\d+(?=")|"shared_object_id": \d+')


class Snapshot:
    """Stored settings hold only its name. The rest is in the agent's file."""

    def __init__(self, name: str, architecture: str = "", weights: Sequence[np.ndarray] = ()) -> None:
        self.name, self.architecture, self.weights = name, architecture, weights

    @classmethod
    def of(cls, architecture: str, weights: Sequence[np.ndarray]) -> Self:
        digest = hashlib.sha256(_INCIDENTAL.sub("", architecture).encode())
        for array in weights:
            digest.update(np.ascontiguousarray(array).data)
        return cls(f"keras@{digest.hexdigest()[:12]}", architecture, weights)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name
