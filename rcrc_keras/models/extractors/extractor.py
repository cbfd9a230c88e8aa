"""What the rest of the package needs from the fixed part of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from rcrc_keras.envs.spaces.interface import Inputs, Interface
from rcrc_keras.errors import InputError
from rcrc_keras.settings.groups import ExtractorSettings
from rcrc_keras.settings.parts import EXTRACTORS

type Arrays = dict[str, np.ndarray]
type Call = tuple[Inputs, np.ndarray]  # a batch of observations, and the features that they gave


@dataclass(frozen=True, eq=False)
class Extractor[S: ExtractorSettings](ABC):
    """One step for a batch: observations and states to features and the next states.

    Only its fields travel to workers, and all but `typical` into an agent's file. Weights that follow from
    the seed are drawn again where they are needed, and those that were fitted or supplied are in `arrays`.
    """

    settings: S
    interface: Interface
    arrays: Arrays = field(default_factory=dict)
    typical: Sequence[np.ndarray] = ()  # a mean of each picture, which changes nothing but rounding

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of features. The last is the constant 1."""

    @property
    @abstractmethod
    def state_size(self) -> int: ...

    @abstractmethod
    def __call__(
        self, inputs: Inputs, states: np.ndarray, last: Call | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`last` is the previous call for the same episodes. It may save time, and must change no bit."""

    @abstractmethod
    def in_keras(self, inputs: Sequence[Any], states: Any) -> tuple[Any, Any]:
        """The same step, on the backend's tensors."""

    @property
    def fingerprint(self) -> list[float]:
        """Numbers that would change if the seed gave other weights."""
        return []

    @property
    def is_rowwise(self) -> bool:
        """Whether an episode's features are the same, to the bit, in any batch."""
        return False

    @property
    def wants_typical(self) -> bool:
        return False

    @property
    def last_action(self) -> slice | None:
        """The features that show the action before, if any do. They are unscaled until it is fitted."""
        return None

    @property
    def array_shapes(self) -> dict[str, tuple[int, ...]]:
        """What `arrays` holds once it is fitted."""
        return {}

    def after(self, states: Any, logits: Any, ops: Any = np) -> Any:
        """The states for the next step, from those that a call gave and the logits that were played."""
        return states

    def numbers(self, inputs: Inputs) -> np.ndarray:
        """What `refitted` and `suits` need of a batch of observations."""
        return inputs[-1] if self.interface.numbers else np.zeros((len(inputs[0]), 0), np.float32)

    def refitted(
        self, numbers: np.ndarray, logits: np.ndarray, is_final: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """With `array_shapes`: a copy fitted to the rows of some episodes, and its features of them."""
        raise NotImplementedError

    def suits(self, numbers: np.ndarray) -> bool:
        """Whether the fitted arrays are still good enough for these observations."""
        return True

    def more_features(self, features: np.ndarray, count: int) -> np.ndarray:
        """Up to `count` further ones, for a learner's own use."""
        return features[:, :0]

    def penalties(self, variances: np.ndarray) -> np.ndarray:
        """How much ridge regression should distrust each feature but the constant, up to a factor."""
        return variances

    @staticmethod
    def fingerprint_of(matrices: Sequence[np.ndarray]) -> list[float]:
        """One weighted sum for each. Unlike a hash, it forgives rounding, as in a spectral radius."""
        return [float(np.resize(np.arange(1.0, 102.0) - 50, m.size) @ m.ravel()) for m in matrices]

    def initial_states(self, count: int) -> np.ndarray:
        return np.zeros((count, self.state_size), np.float32)

    def check(self, fingerprint: Sequence[float]) -> None:
        found = self.fingerprint
        if len(found) != len(fingerprint) or not np.allclose(found, fingerprint, rtol=1e-5, atol=1e-3):
            raise InputError(
                "The fixed weights rebuilt from the seed do not match the fingerprint that the readout was "
                "trained with: the settings were altered, or this installation draws other random numbers."
            )

    def __post_init__(self) -> None:
        if self.arrays and {name: array.shape for name, array in self.arrays.items()} != self.array_shapes:
            raise InputError("The extractor's stored arrays do not fit its settings.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))


def extractor_for(config: ExtractorSettings, interface: Interface, arrays: Arrays | None = None) -> Extractor:
    part = EXTRACTORS[config.model]
    return part.load()(config.group(part.settings_class()).as_drawn(), interface, arrays or {})


def keras_inputs(interface: Interface, image_size: int) -> list[Any]:
    """A symbolic batch, as `in_keras` takes it."""
    from rcrc_keras.models.backend import keras

    inputs = [
        keras.Input((image_size, image_size, each.channels), dtype="uint8") for each in interface.pictures
    ]
    return [*inputs, keras.Input((interface.vector_size,))] if interface.numbers else inputs
