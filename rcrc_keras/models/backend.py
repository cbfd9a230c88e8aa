"""The one place that imports Keras and TensorFlow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rcrc_keras.errors import InputError

if os.environ.setdefault("KERAS_BACKEND", "tensorflow") != "tensorflow":
    raise InputError(
        f"KERAS_BACKEND is {os.environ['KERAS_BACKEND']!r}, but rcrc-keras runs on TensorFlow. "
        "Unset the variable or set it to 'tensorflow'."
    )
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@contextmanager
def _native_log_muted() -> Iterator[None]:
    """TensorFlow's C++ greets on import, before it reads its log level. Exceptions are not affected."""
    original = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


with _native_log_muted():
    import keras
    import tensorflow as tf

__all__ = ["keras", "tf"]
