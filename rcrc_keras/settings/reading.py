"""Reading settings as people type them, in YAML files and as key=value pairs."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from rcrc_keras.errors import InputError

MAX_FILE_BYTES = 100_000
_INTEGER, _FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"


class _Loader(yaml.SafeLoader):
    """PyYAML lets a repeated key win in silence, and aliases can blow a small file up."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases (*name) are not supported")
        return super().compose_node(parent, index)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Numbers as people mean them. In PyYAML's YAML 1.1, 1e-3 and 08 are text, and 1:30 is 90."""
        tag = super().resolve(kind, value, implicit)
        if kind is not yaml.ScalarNode or not implicit[0]:  # quoted text stays text
            return tag
        if re.fullmatch(r"[-+]?[0-9]+", value):
            return _INTEGER
        if re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", value):
            return _FLOAT
        return self.DEFAULT_SCALAR_TAG if tag in (_INTEGER, _FLOAT) and ":" in value else tag

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        """YAML 1.1 also reads 010 as octal."""
        is_decimal = re.fullmatch(r"[-+]?[0-9_]+", node.value)
        return int(node.value.replace("_", "")) if is_decimal else super().construct_yaml_int(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value).lower()) in seen:
                raise yaml.YAMLError(f"{key.value!r} is set twice (line {key.start_mark.line + 1})")
            seen.add(name)
        return super().construct_mapping(node, deep)


_Loader.add_constructor(_INTEGER, _Loader.construct_yaml_int)


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.reader.ReaderError:
        raise InputError(f"{source} is not valid YAML: it is not plain text. Save it as UTF-8.") from None
    except Exception as error:  # besides YAMLError, each tag such as !!bool fails in a way of its own
        has_web_space = "\xa0" in getattr(getattr(error, "problem_mark", None), "buffer", "")
        hint = "\nIt holds a no-break space, as text from web pages does. Retype that." * has_web_space
        raise InputError(f"{source} is not valid YAML: {error}{hint}") from None


def read_settings(path: str | Path) -> dict[str, Any]:
    """The `key: value` lines of a YAML file, with the keys in lower case."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no settings file at {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large for a settings file (over {MAX_FILE_BYTES:,} bytes).")
    settings = _parse(path.read_bytes(), str(path))
    if not isinstance(settings, dict | None):
        raise InputError(f"{path} must hold lines of the form 'key: value'.")
    return {str(key).lower(): value for key, value in (settings or {}).items()}


def read_assignments(assignments: Iterable[str], fold_case: bool = True) -> dict[str, Any]:
    """Settings from strings such as "sigma=0.1" or "kernels=[4, 4, 4]"."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"Expected key=value, got {assignment!r}.")
        settings[(key.lower() if fold_case else key).strip()] = _parse(value, repr(assignment))
    return settings
