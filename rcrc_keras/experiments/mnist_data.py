"""MNIST (LeCun, Cortes and Burges), and scikit-learn's small digits as a stand-in that needs no download."""

import os
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits

from rcrc_keras.errors import InputError

_ADVICE = (
    "Call keras.datasets.mnist.load_data() once, which downloads it, or give the path of mnist.npz as the "
    "parameter `mnist` or in the variable RCRC_MNIST."
)
_MAX_BYTES = 2**30


class MissingData(InputError):
    """No copy of MNIST was named or found. A notebook skips itself with this message."""


class Split(NamedTuple):
    """uint8 images (count × side × side), or rows of their features, and their labels."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    def first(self, rows: int) -> Split:
        """The same test set, with at most `rows` training images."""
        if rows < 1:
            raise InputError(f"rows must be at least 1, got {rows}.")
        return self._replace(x_train=self.x_train[:rows], y_train=self.y_train[:rows])


def load_mnist(path: str | Path = "", download: bool = False) -> Split:
    """The standard split from `path`, RCRC_MNIST or Keras's cache, or else downloaded by Keras if allowed."""
    cached = Path(os.environ.get("KERAS_HOME", "~/.keras"), "datasets", "mnist.npz").expanduser()
    if path := path or os.environ.get("RCRC_MNIST") or (cached if cached.is_file() else ""):
        return _read(Path(path).expanduser())
    if not download:
        raise MissingData(f"MNIST is not on this machine. {_ADVICE}")
    from rcrc_keras.models.backend import keras

    try:
        train, test = keras.datasets.mnist.load_data()
    except Exception as error:  # Keras raises a bare Exception
        raise MissingData(f"MNIST could not be downloaded ({error}). {_ADVICE}") from None
    return Split(*train, *test)


def load_small_digits() -> Split:
    """1,797 images of 8×8 pixels, with every fourth one held out."""
    digits = load_digits()
    images = np.rint(digits.images * 255 / 16).astype(np.uint8)
    test = np.arange(len(images)) % 4 == 0
    return Split(images[~test], digits.target[~test], images[test], digits.target[test])


def _read(path: Path) -> Split:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise ValueError("it unpacks to more than 1 GiB")
            split = Split(*(np.load(archive.open(f"{name}.npy")) for name in Split._fields))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read MNIST from {path}: {error}. {_ADVICE}") from None
    for images, labels in (split[:2], split[2:]):
        if images.dtype != np.uint8 or labels.ndim != 1 or images.shape != (len(labels), 28, 28):
            raise InputError(
                f"{path} must hold uint8 images of 28×28 with a label each, got {images.dtype} images "
                f"of shape {images.shape} and labels of shape {labels.shape}."
            )
    return split
