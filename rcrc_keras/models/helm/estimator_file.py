"""A saved estimator: an ordinary .keras archive with one more member, estimator.json."""

import zipfile
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import BaseModel, Field, ValidationError

from rcrc_keras.errors import InputError, first_line
from rcrc_keras.files import checked_file, replacing
from rcrc_keras.models.helm.network import Dense, Network
from rcrc_keras.models.keras_archive import KerasArchive

FORMAT: Final = 1
_MEMBER = "estimator.json"
_MAX_BYTES = 2**32
_ACTIVATIONS = ("linear", "tanh", "softmax")


class Description(BaseModel):
    format: Literal[1]
    estimator: str
    settings: dict[str, Any]
    feature_names: list[str] | None = None
    classes: list[bool | int | float | str] | None = None
    flat_output: bool = False
    sharpness: float | None = Field(None, gt=0, allow_inf_nan=False)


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
    path = _keras_path(path)
    try:
        archive = KerasArchive.read(checked_file(path, _MAX_BYTES), _MAX_BYTES)
        if _MEMBER not in archive.members:
            raise InputError(f"{path} was not written by an estimator's save().")
        description = Description.model_validate_json(archive.members[_MEMBER])
        if description.estimator != estimator:
            raise InputError(f"{path} holds {description.estimator}, not {estimator}.")
        network = _network_in(archive)
        _check_names(network, description)
    except InputError:
        raise
    except ValidationError:
        raise InputError(f"{path} is not in estimator format {FORMAT}, the one this version reads.") from None
    except Exception as error:  # zipfile, zlib, json and h5py each raise their own kinds
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        raise InputError(f"{path} is damaged or unsafe to load: {first_line(error)}.") from None
    return network, description


def _network_in(archive: KerasArchive) -> Network:
    """The inverse of saving `Network.model`."""
    _, *specs = archive.config()["config"]["layers"]
    standardise = specs[0]["class_name"] == "LayerNormalization"
    weights = archive.weights()
    layers: list[Dense] = []
    for number, spec in enumerate(specs[standardise:]):
        if spec["class_name"] != "Dense" or spec["config"]["activation"] not in _ACTIVATIONS:
            raise ValueError("it holds a layer that no estimator uses")
        group = f"layers/dense_{number}" if number else "layers/dense"
        kernel, bias = weights[f"{group}/vars/0"], weights[f"{group}/vars/1"]
        inputs = len(layers[-1].bias) if layers else len(kernel)
        if bias.ndim != 1 or kernel.shape != (inputs, len(bias)) or not kernel.size:
            raise ValueError("its layers do not fit each other")
        layers.append(Dense(kernel, bias, spec["config"]["activation"]))
    return Network(layers, standardise)


def _check_names(network: Network, description: Description) -> None:
    inputs, outputs = len(network.layers[0].kernel), len(network.layers[-1].bias)
    for names, count in (description.feature_names, inputs), (description.classes, outputs):
        if names is not None and len(names) != count:
            raise ValueError("its classes or feature names do not fit its layers")


def _keras_path(path: str | Path) -> Path:
    if Path(path).suffix != ".keras":
        raise InputError(f"An estimator's file name must end in .keras, got {path}.")
    return Path(path)
