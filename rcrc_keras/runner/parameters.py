"""Check values against the annotated defaults of a notebook's parameters cell."""

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import nbformat
from IPython.core.inputtransformer2 import TransformerManager
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from rcrc_keras.errors import InputError, unknown_name


def annotated_names(source: str) -> list[str]:
    """The names that a cell sets as `name: type = value`."""
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # IPython's history also holds cells that failed.
        return []
    return [
        s.target.id for s in statements if isinstance(s, ast.AnnAssign) and isinstance(s.target, ast.Name)
    ]


def signature(notebook: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The type of each key that a stored notebook accepts, and the defaults in its parameters cell."""
    cells = [cell for cell in nbformat.read(notebook, as_version=4).cells if cell.cell_type == "code"]
    at = next((i for i, cell in enumerate(cells) if "parameters" in cell.metadata.get("tags", [])), None)
    if at is None:
        raise InputError(f"{notebook.name} has no cell tagged `parameters`.")
    source = cells[at].source
    up_to_start = "\n".join(cell.source for cell in cells[: at + 2])
    nodes = list(ast.walk(ast.parse(TransformerManager().transform_cell(up_to_start))))

    types = {}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "extra":
            fields = eval(ast.unparse(node.value), _imports_for(node.value, nodes))
            types = field_types(fields)
    variables = _imports_for(ast.parse(source), nodes)
    exec(source, variables)
    defaults = {name: variables[name] for name in annotated_names(source)}
    return types | {name: variables["__annotations__"][name] for name in defaults}, defaults


def field_types(fields: Mapping[str, FieldInfo]) -> dict[str, Any]:
    """The type of each field of a pydantic model, with its limits."""
    return {name: field.rebuild_annotation() for name, field in fields.items()}


def _imports_for(code: ast.AST, nodes: list[ast.AST]) -> dict[str, Any]:
    """Run just those imports among `nodes` that `code` uses, since the others may load TensorFlow."""
    needed = {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}
    variables: dict[str, Any] = {}
    for node in nodes:
        aliases = node.names if isinstance(node, ast.Import | ast.ImportFrom) else []
        if needed & {alias.asname or alias.name for alias in aliases}:
            exec(ast.unparse(node), variables)
    return variables


def checked(values: Mapping[str, Any], types: Mapping[str, Any]) -> dict[str, Any]:
    """Each value converted to its type, so that YAML's string '1e-3' becomes a float."""
    for name in values:
        if name not in types:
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
