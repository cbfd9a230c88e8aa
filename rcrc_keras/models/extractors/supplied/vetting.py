"""Which classes a stored Keras config may name. Keras's safe mode allows some that open files."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import keras

_PLAIN_VALUES = {f"__{name}__" for name in ("ellipsis", "keras_tensor", "numpy", "slice", "tensor", "tuple")}
_LAYERS = (
    *("activations", "attention", "convolutional", "core", "merging", "normalization", "pooling"),
    *("regularization", "reshaping", "rnn"),
    *(f"preprocessing.{name}" for name in ("image_preprocessing", "normalization", "rescaling")),
)
_ARITHMETIC = tuple(
    f"keras.src.{name}"
    for name in (
        *(f"layers.{kind}" for kind in _LAYERS),
        *("applications", "models.functional", "models.sequential", "ops"),
        *("constraints", "dtype_policies", "initializers", "regularizers"),
    )
)


def specs_in(config: Any) -> Iterator[dict[str, Any]]:
    """Every dict, at any depth, that names a class or a function."""
    if isinstance(config, dict) and "class_name" in config:
        yield config
    if isinstance(config, dict | list):
        for inner in config.values() if isinstance(config, dict) else config:
            yield from specs_in(inner)


def vetted(config: Any) -> dict[str, Any]:
    """Refuse all but Keras's arithmetic and what this process has registered. Returns the latter, by name."""
    registered, used = keras.saving.get_custom_objects(), {}
    for spec in specs_in(config):
        kind, module = spec["class_name"], spec.get("module")
        name = spec.get("config") if kind == "function" else spec.get("registered_name")
        if kind in _PLAIN_VALUES and "module" not in spec:  # Keras would import one that is named
            continue
        if kind in ("Lambda", "__lambda__"):
            raise InputError(
                "The extractor holds a Lambda layer or a lambda, which is code, and an agent holds none. "
                "Use keras.ops on the model's tensors, or a layer class of your own."
            )
        if module and isinstance(name, str) and name in registered:
            used[name] = registered[name]
        elif not _is_arithmetic(module, kind, name):
            raise InputError(
                f"The extractor uses {name or kind!r:.60}, which is neither plain Keras arithmetic nor "
                "registered here. If it is your code, or you trust it, define it under "
                "@keras.saving.register_keras_serializable() first, or pass --import MODULE to the command."
            )
    return used


def _is_arithmetic(module: Any, kind: str, name: Any) -> bool:
    if kind == "function":
        is_plain = name in dir(keras.activations) and name not in ("deserialize", "get", "serialize")
        return module == "keras.activations" and is_plain
    return name in (None, kind) and (module, kind) in _classes()


@cache
def _classes() -> set[tuple[str, str]]:
    """Each under its public module and its own, since Keras writes either."""
    public = {"keras": keras} | {
        f"keras.{name}": getattr(keras, name)
        for name in ("constraints", "dtype_policies", "initializers", "layers", "regularizers")
    }
    found = [(at, name, kind) for at, module in public.items() for name, kind in vars(module).items()]
    found += [(kind.__module__, kind.__name__, kind) for kind in _descendants(keras.Operation)]
    return {
        (module, name)
        for module, name, kind in found
        if isinstance(kind, type) and kind.__module__.startswith(_ARITHMETIC)
    }


def _descendants(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
