"""The one place that imports Keras and its backend: TensorFlow, or JAX for those who ask for it."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from rcrc_keras.errors import InputError

BACKEND = os.environ.setdefault("KERAS_BACKEND", "tensorflow")
if BACKEND not in ("tensorflow", "jax") or not find_spec(BACKEND):
    raise InputError(
        f"KERAS_BACKEND is {BACKEND!r}, but rcrc-keras runs on 'tensorflow', or on 'jax' where that is "
        "installed. Unset the variable to use TensorFlow."
    )
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Otherwise the first worker would take the memory of a GPU that they all share.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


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


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The import makes a great many lasting objects, which the garbage collector would search repeatedly."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


with _native_log_muted(), _collector_paused():
    import keras

    if BACKEND == "jax":
        import jax
    else:
        import tensorflow as tf

# A recent GPU would keep only 10 bits of each float32, so an agent would not be the one that was trained.
if BACKEND == "jax":
    jax.config.update("jax_default_matmul_precision", "highest")
else:
    tf.config.experimental.enable_tensor_float_32_execution(False)

__all__ = ["BatchFunction", "compile_for_batches", "keras", "outside_traces", "sees_gpu"]

type BatchFunction = Callable[..., np.ndarray]


def sees_gpu() -> bool:
    return jax.default_backend() == "gpu" if BACKEND == "jax" else bool(tf.config.get_visible_devices("GPU"))


def outside_traces() -> AbstractContextManager:
    """Within it, values are computed at once even while a function is being traced."""
    return jax.ensure_compile_time_eval() if BACKEND == "jax" else tf.init_scope()


def compile_for_batches(function: Callable, inputs: Sequence[keras.KerasTensor], usual: int) -> BatchFunction:
    """`function` from NumPy batches to one NumPy batch, compiled once for every batch size."""
    if BACKEND == "jax":
        return _compile_with_jax(function, inputs, usual)
    signature = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in inputs]
    traced = tf.function(function, autograph=False).get_concrete_function(*signature)
    return lambda *batches: traced(*map(tf.constant, batches)).numpy()


def _compile_with_jax(function: Callable, inputs: Sequence[keras.KerasTensor], rows: int) -> BatchFunction:
    """JAX compiles for each shape, so every call gets `rows` rows. On a GPU the spare ones cost little."""
    buffers = [np.zeros((rows, *tensor.shape[1:]), tensor.dtype) for tensor in inputs]
    traced = jax.make_jaxpr(function)(*buffers)
    # As arguments, the weights stay out of the program, which then compiles in a fraction of the time.
    weights = jax.device_put(traced.consts)
    compiled = jax.jit(lambda *arguments: jax.core.eval_jaxpr(traced.jaxpr, *arguments)[0])

    def run(*batches: Any) -> np.ndarray:
        count = len(batches[0])
        if count > rows:
            return np.concatenate(
                [run(*(b[at : at + rows] for b in batches)) for at in range(0, count, rows)]
            )
        if count < rows:
            batches = tuple(
                np.concatenate([b, spare[count:]]) for b, spare in zip(batches, buffers, strict=True)
            )
        return np.asarray(compiled(weights, *batches))[:count]

    return run
