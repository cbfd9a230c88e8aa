"""checkpoint.npz: plain arrays and JSON, so reading one runs no code."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self
from zipfile import ZIP_STORED, ZipFile

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from rcrc_keras.errors import InputError, first_line
from rcrc_keras.files import checked_file

MAX_BYTES = 2**32


class Chosen(BaseModel, strict=True):
    generation: int
    validation: FiniteFloat


class _Facts(BaseModel, strict=True):
    fingerprint: list[FiniteFloat]
    history: list[dict[str, float]]
    seconds: FiniteFloat = Field(ge=0)
    chosen: Chosen | None
    interface: str | None = None


@dataclass
class Checkpoint:
    """All that a run needs to go on."""

    fingerprint: list[float]
    history: list[dict[str, float]] = field(default_factory=list)
    seconds: float = 0.0
    chosen: dict[str, float] | None = None  # the generation and validation score of the best readout
    interface: str | None = None  # as JSON; format 1 has none
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        plain = {key: value for key, value in vars(self).items() if key != "arrays"}
        facts = json.dumps(plain, default=np.generic.item)
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, facts=np.bytes_(facts), **self.arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        with checked_file(path, MAX_BYTES).open("rb") as file:
            try:
                arrays = _read_arrays(file, room=path.stat().st_size)
                facts = json.loads(arrays.pop("facts").item())
                _Facts.model_validate(facts)
                checkpoint = cls(**facts, arrays=arrays)
                checkpoint._check()
            except MemoryError:
                raise
            except Exception as error:  # zipfile and NumPy have a different one for each damaged field
                raise InputError(
                    f"{path} is damaged ({first_line(error)}), so the run cannot be resumed. "
                    "Nothing was changed."
                ) from None
        return checkpoint

    def _check(self) -> None:
        for number, row in enumerate(self.history, 1):
            if row["generation"] != number or not row["frames"] >= 0 or not all(map(str.isidentifier, row)):
                raise ValueError(f"row {number} of its history is wrong")
        if any(array.dtype.kind not in "bif" for array in self.arrays.values()):
            raise ValueError("an array holds something other than numbers")
        if self.chosen and not np.isfinite(self.arrays["chosen"]).all():
            raise ValueError("its chosen readout holds NaN or infinity")


def _read_arrays(file: BinaryIO, room: int) -> dict[str, np.ndarray]:
    """NumPy sets aside whatever memory a header claims, so the claims must first fit in `room` bytes."""
    with ZipFile(file) as archive:
        for entry in archive.infolist():
            if entry.compress_type != ZIP_STORED:
                raise ValueError("it is compressed")
            with archive.open(entry) as member:
                if np.lib.format.read_magic(member) != (1, 0):
                    raise ValueError("an array has an unknown header")
                shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            room -= math.prod(max(abs(side), 1) for side in shape) * max(dtype.itemsize, 1)
            if room < 0:
                raise ValueError("it claims more numbers than it holds")
    file.seek(0)
    return dict(np.load(file, allow_pickle=False))
