"""The one place that imports Keras and TensorFlow."""

import os
import platform

from rcrc_keras.errors import InputError

if os.environ.setdefault("KERAS_BACKEND", "tensorflow") != "tensorflow":
    raise InputError(
        f"KERAS_BACKEND is {os.environ['KERAS_BACKEND']!r}, but rcrc-keras runs on TensorFlow. "
        "Unset the variable or set it to 'tensorflow'."
    )
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFlow leaves oneDNN off on some x86 processors, where it is the faster choice for our products.
if platform.machine().lower() in ("x86_64", "amd64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

import keras
import tensorflow as tf

__all__ = ["keras", "tf"]
