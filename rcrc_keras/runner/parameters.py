"""Check values against the annotations of a notebook's parameters cell. Cells are parsed, never run."""

import ast
import re
from collections.abc import Mapping
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from IPython.core.inputtransformer2 import TransformerManager
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from rcrc_keras.errors import InputError, unknown_name


def annotations_in(source: str) -> dict[str, str]:
    """The type, as text, of each name that a cell sets as `name: type = value`."""
    statements = [s for s in _parsed(source).body if isinstance(s, ast.AnnAssign)]
    return {ast.unparse(s.target): ast.unparse(s.annotation) for s in statements if s.simple}


def accepted_types(source: str, names: dict[str, Any], extra: Mapping[str, FieldInfo]) -> dict[str, Any]:
    """The type of each `extra` field and of each parameter in `source`, whose annotations may use `names`."""
    cell = SimpleNamespace(__annotations__=annotations_in(source))
    types = {name: field.rebuild_annotation() for name, field in extra.items()}
    return types | get_type_hints(cell, names, include_extras=True)


def stored_types(code: str, parameters_cell: str) -> dict[str, Any]:
    """The same without a kernel. Only what the types need is imported, as the rest may load TensorFlow."""
    homes: dict[str, str] = {}
    for node in ast.walk(_parsed(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            homes |= {alias.asname or alias.name: package + alias.name for alias in node.names}
    given = re.search(r"notebook\.start\(\s*(?:extra=)?(\w+)([\w.]*)", code)
    extra = resolve_name(homes[given[1]] + given[2]) if given and given[1] in homes else {}
    used = homes.keys() & re.findall(r"\w+", " ".join(annotations_in(parameters_cell).values()))
    return accepted_types(parameters_cell, {name: resolve_name(homes[name]) for name in used}, extra)


def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(TransformerManager().transform_cell(source))
    except SyntaxError:  # the kernel reports it
        return ast.Module()


def checked(values: Mapping[str, Any], types: Mapping[str, Any]) -> dict[str, Any]:
    """Each value converted to its type, so that YAML's string '1e-3' becomes a float."""
    for name in values.keys() - types:
        raise unknown_name("parameter", str(name), types)
    return {name: _converted(name, value, types[name]) for name, value in values.items()}


def _converted(name: str, value: Any, annotation: Any) -> Any:
    bare = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
    if bare in (int, float, int | None, float | None):
        if isinstance(value, bool):
            raise InputError(f"Parameter {name}: Input should be a number, got {value!r}.")
        if isinstance(value, str) and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", value):
            value = float(value)  # Pydantic takes 1000.0 for an integer, but not the text "1e3".
    # The tuple lets this configuration apply even when the annotation is a model with its own.
    adapter: TypeAdapter[Any] = TypeAdapter(tuple[annotation], config=ConfigDict(coerce_numbers_to_str=True))
    try:
        return adapter.dump_python(adapter.validate_python((value,)), exclude_unset=True)[0]
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, (name, *problem["loc"][1:])))
        raise InputError(f"Parameter {where}: {problem['msg']}, got {problem['input']!r}.") from None
