"""The one place that imports Keras and TensorFlow."""

import os

from rcrc_keras.errors import InputError

if os.environ.setdefault("KERAS_BACKEND", "tensorflow") != "tensorflow":
    raise InputError(
        f"KERAS_BACKEND is {os.environ['KERAS_BACKEND']!r}, but rcrc-keras runs on TensorFlow. "
        "Unset the variable or set it to 'tensorflow'."
    )
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import tensorflow as tf

__all__ = ["keras", "tf"]
