"""A saved estimator: an ordinary .keras archive with one more member, estimator.json."""

import zipfile
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import BaseModel, ValidationError

from rcrc_keras.errors import InputError
from rcrc_keras.files import replacing
from rcrc_keras.models.network import Network

FORMAT: Final = 1
_MEMBER = "estimator.json"
_MAX_BYTES = 2**32


class Description(BaseModel):
    format: Literal[1]
    estimator: str
    settings: dict[str, Any]
    feature_names: list[str] | None = None
    classes: list[bool | int | float | str] | None = None
    flat_output: bool = False


def write(path: str | Path, network: Network, description: Description) -> None:
    try:
        _keras_path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as partial:
            network.model.save(partial)
            with zipfile.ZipFile(partial, "a") as archive:
                archive.writestr(_MEMBER, description.model_dump_json(indent=2))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def read(path: str | Path, estimator: str) -> tuple[Network, Description]:
    from rcrc_keras.models.backend import keras

    try:
        with zipfile.ZipFile(_keras_path(path)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of 4 GiB.")
            description = Description.model_validate_json(archive.read(_MEMBER))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, KeyError):
        raise InputError(f"{path} is damaged, or was not written by an estimator's save().") from None
    except ValidationError:
        raise InputError(f"{path} is not in estimator format {FORMAT}, the one this version reads.") from None
    if description.estimator != estimator:
        raise InputError(f"{path} holds {description.estimator}, not {estimator}.")
    try:
        return Network.from_keras(keras.saving.load_model(path, compile=False, safe_mode=True)), description
    except Exception as error:  # Keras, h5py and zipfile each raise their own kinds
        raise InputError(f"The model in {path} is damaged or unsafe to load: {error}") from None


def _keras_path(path: str | Path) -> Path:
    if Path(path).suffix != ".keras":
        raise InputError(f"An estimator's file name must end in .keras, got {path}.")
    return Path(path)
