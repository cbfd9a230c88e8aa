"""Training rows seen through the layers fitted so far, a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from rcrc_keras.models.helm.network import Dense, Network, slices, standardise_rows
from rcrc_keras.seeds import stream

_KEPT_VALUES = 2**26  # a layer's output is kept if it is smaller, and otherwise computed again on each pass
_SAMPLE_ROWS = 20_000

type Step = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Rows:
    """`source` may be a memory map of any numeric type. `centre` is taken off before any rounding."""

    source: np.ndarray
    width: int
    steps: Sequence[Step] = ()
    centre: np.ndarray | None = None

    @classmethod
    def of(cls, x: np.ndarray) -> Rows:
        return cls(x, x.shape[1])

    def __len__(self) -> int:
        return len(self.source)

    def take(self, index: slice | np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
        x = self.source[index]
        if self.centre is None:
            x = x.astype(dtype, copy=False)
        else:
            x = np.subtract(x, self.centre, out=np.empty(x.shape, dtype), casting="same_kind")
        for step in self.steps:
            x = step(x)
        return x

    def chunks(self, width: int, dtype: DTypeLike = np.float32) -> Iterator[tuple[slice, np.ndarray]]:
        for part in slices(len(self), max(width, self.width, self.source.shape[1])):
            yield part, self.take(part, dtype)

    def sample(self, limit: int = _SAMPLE_ROWS) -> np.ndarray:
        """Every row, or a random choice where there are many: enough to set a scale or place centres."""
        limit = min(limit, _KEPT_VALUES // max(self.width, self.source.shape[1]))
        if len(self) <= limit:
            return self.take(slice(None))
        return self.take(np.sort(stream(0, "sample").choice(len(self), limit, replace=False)))

    def through(self, step: Step, width: int) -> Rows:
        rows = Rows(self.source, width, [*self.steps, step], self.centre)
        if len(self) * width > _KEPT_VALUES:
            return rows
        kept = np.empty((len(self), width), np.float32)
        for part, chunk in rows.chunks(width):
            kept[part] = chunk
        return Rows.of(kept)


def scale_input(x: np.ndarray, scaling: str) -> tuple[Rows, Callable[[Sequence[Dense]], Network]]:
    """The scaled rows, and a function that puts the same scaling in front of layers fitted to them."""
    if scaling == "images":
        return Rows.of(x).through(standardise_rows, x.shape[1]), lambda layers: Network(layers, True)
    if scaling == "none":
        return Rows.of(x), Network
    # The range, unlike the standard deviation, does not blow up a pixel that is nearly always blank.
    low, high = x.min(axis=0).astype(np.float64), x.max(axis=0).astype(np.float64)
    varies = high - low > 1e-12 * np.abs(high)
    scale = np.divide(1, high - low, out=np.zeros_like(low), where=varies)
    centre = ((low + high) / 2).astype(np.result_type(x, np.float32))
    rows = Rows(x, x.shape[1], [lambda part: np.multiply(part, scale.astype(part.dtype), out=part)], centre)
    return rows, lambda layers: Network([layers[0].after(centre, scale), *layers[1:]])
