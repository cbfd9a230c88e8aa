"""The contents of a .keras file as plain data. Keras's own loader builds whichever classes a file names."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import h5py
import numpy as np

_CONFIG, _WEIGHTS = "config.json", "model.weights.h5"
_MAX_CONFIG_BYTES = 5_000_000
_MAX_GROWTH = 100  # Keras does not compress; a person who zips the members again gains far less than this


@dataclass(frozen=True)
class KerasArchive:
    """Damage raises what zipfile, zlib, json or h5py raise, and each has kinds of its own."""

    members: dict[str, bytes]

    @classmethod
    def read(cls, path: Path, max_bytes: int) -> KerasArchive:
        with ZipFile(path) as archive:
            entries = archive.infolist()
            if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
                raise ValueError("it uses an unusual compression")  # which zipfile unpacks with no limit
            limit = min(max_bytes, _MAX_GROWTH * path.stat().st_size)
            if sum(entry.file_size for entry in entries) > limit:
                raise ValueError(f"it is too large, at over {limit:,} bytes unpacked")
            if archive.testzip():
                raise ValueError("it fails its checksum")
            return cls({entry.filename: archive.open(entry).read(entry.file_size) for entry in entries})

    @classmethod
    def of(cls, config: dict[str, Any], weights: dict[str, np.ndarray], keras_version: str) -> KerasArchive:
        with h5py.File(buffer := io.BytesIO(), "w") as file:
            file.create_group("vars")
            file.update(weights)
        texts = {"metadata.json": {"keras_version": keras_version}, _CONFIG: config}
        return cls(
            {name: json.dumps(text).encode() for name, text in texts.items()} | {_WEIGHTS: buffer.getvalue()}
        )

    def write(self, path: Path) -> None:
        with ZipFile(path, "w") as archive:
            for name, data in self.members.items():
                archive.writestr(name, data)

    def config(self) -> Any:
        if len(self.members[_CONFIG]) > _MAX_CONFIG_BYTES:
            raise ValueError(f"its {_CONFIG} is too large")
        return json.loads(self.members[_CONFIG])

    def weights(self) -> dict[str, np.ndarray]:
        """Every array by its path. HDF5 can also name other files and plug-ins, and claim any size."""
        arrays, room = {}, len(self.members[_WEIGHTS])

        def keep(name: str, item: Any) -> None:
            nonlocal room
            if not isinstance(item, h5py.Dataset):
                return
            room -= item.nbytes
            if item.external or item.is_virtual or item.chunks or item.dtype.kind != "f" or room < 0:
                raise ValueError("its weights are not plain numbers inside the file")
            arrays[name] = np.asarray(item)
            if not np.isfinite(arrays[name]).all():
                raise ValueError("its weights hold NaN or infinity")

        with h5py.File(io.BytesIO(self.members[_WEIGHTS]), "r") as file:
            file.visititems(keep)  # which follows no soft or external link
        return arrays
