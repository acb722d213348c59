"""Reading YAML. Launch files use this, so it needs nothing but PyYAML."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from capture_ros.errors import InputError
from capture_ros.files.disk import read_text

_MAX_MB = 1
_MAX_VALUES = 500_000


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would drop the first value without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key '{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _count_values(value: Any, counter: Iterator[int]) -> None:
    """Aliases can make a small file endless, or larger than any memory."""
    if next(counter) > _MAX_VALUES:
        raise ValueError(f"it stands for over {_MAX_VALUES:,} values")
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _count_values(inner, counter)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in the YAML file at `path`.

    Raises InputError if it is unreadable, too large, not valid YAML, or not a mapping.
    """
    return parse_yaml(read_text(path, _MAX_MB), path)


def parse_yaml(text: str, source: object) -> dict[str, Any]:
    """The mapping in YAML `text`. Raises InputError, which blames `source`, if it is not one."""
    text = text.replace("\N{NO-BREAK SPACE}", " ").expandtabs(2)
    try:
        document = yaml.load(text, _Loader)
        _count_values(document, count())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}, line {line}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not YAML text; save it as UTF-8") from error
    except Exception as error:  # from a date such as 2020-13-01, a wrong tag, or deep nesting
        raise InputError(f"{source}: a value cannot be read ({error})") from error
    if not isinstance(document, dict):
        raise InputError(f"{source}: expected lines of 'key: value'")
    return document
