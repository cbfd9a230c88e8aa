"""The one place that imports Keras and its backend: TensorFlow, or JAX for those who ask for it."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from pathlib import Path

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

__all__ = ["BatchFunction", "compile_for_batches", "keras", "never_alone", "outside_traces", "sees_gpu"]

type BatchFunction = Callable[..., np.ndarray]
JAX_ROWS = 32  # it compiles for multiples of this


def sees_gpu() -> bool:
    return jax.default_backend() == "gpu" if BACKEND == "jax" else bool(tf.config.get_visible_devices("GPU"))


def outside_traces() -> AbstractContextManager:
    """Within it, values are computed at once even while a function is being traced."""
    return jax.ensure_compile_time_eval() if BACKEND == "jax" else tf.init_scope()


def compile_for_batches(function: Callable, inputs: Sequence[keras.KerasTensor]) -> BatchFunction:
    """`function` from NumPy batches to one NumPy batch, without compiling for every batch size."""
    if BACKEND == "jax":
        return _PaddedJax(function)
    signature = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in inputs]
    traced = tf.function(function, autograph=False).get_concrete_function(*signature)
    return lambda *batches: traced(*map(tf.constant, batches)).numpy()


def never_alone(compiled: BatchFunction) -> BatchFunction:
    """For a lone picture, TensorFlow 2.22 can pick a oneDNN kernel that is 300 times slower."""

    def run(*batches: np.ndarray) -> np.ndarray:
        is_alone = len(batches[0]) == 1
        return (
            compiled(*(batch.repeat(2, axis=0) for batch in batches))[:1] if is_alone else compiled(*batches)
        )

    return run


class _PaddedJax:
    """JAX compiles for each shape, so batches are padded to the largest so far. A GPU hardly notices."""

    def __init__(self, function: Callable) -> None:
        self._function = function
        self._buffers: list[np.ndarray] = []

    def __call__(self, *batches: np.ndarray) -> np.ndarray:
        count = len(batches[0])
        if not self._buffers or count > len(self._buffers[0]):
            rows = -(-count // JAX_ROWS) * JAX_ROWS
            self._compile([np.zeros((rows, *batch.shape[1:]), batch.dtype) for batch in batches])
        if count < len(self._buffers[0]):
            for buffer, batch in zip(self._buffers, batches, strict=True):
                buffer[:count] = batch
            batches = tuple(self._buffers)
        return np.array(self._compiled(self._weights, *batches))[:count]  # JAX's own is read-only

    def _compile(self, buffers: list[np.ndarray]) -> None:
        traced = jax.make_jaxpr(self._function)(*buffers)
        # As arguments, the weights stay out of the program, which then compiles in a fraction of the time.
        self._weights, self._buffers = jax.device_put(traced.consts), buffers
        self._compiled = jax.jit(lambda *arguments: jax.core.eval_jaxpr(traced.jaxpr, *arguments)[0])
