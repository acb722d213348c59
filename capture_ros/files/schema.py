"""YAML documents checked against pydantic models."""

import difflib
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from capture_ros.errors import InputError
from capture_ros.files.disk import read_text

_MOST_VALUES = 500_000
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Alpha = Annotated[float, Field(gt=0, lt=1, allow_inf_nan=False)]


class Schema(BaseModel):
    """Frozen settings. Keys match in any letter case, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        folded = {str(key).strip().lower(): value for key, value in data.items()}
        if len(folded) < len(data):
            raise ValueError("a key is given twice, in different letter case; keep one")
        for key in folded.keys() - cls.model_fields.keys():
            raise ValueError(unknown_key(cls, key))
        return {key: value for key, value in folded.items() if value is not None}


def unknown_key(schema: type[Schema], key: str) -> str:
    """A complaint that suggests the nearest key, or lists them all."""
    close = difflib.get_close_matches(key, schema.model_fields, n=1)
    mend = f"did you mean {close[0]}?" if close else f"use {', '.join(schema.model_fields)}"
    return f"unknown key '{key}'; {mend}"


_Schema = TypeVar("_Schema", bound=Schema)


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
    if next(counter) > _MOST_VALUES:
        raise ValueError(f"it stands for over {_MOST_VALUES:,} values")
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _count_values(inner, counter)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping that a YAML file holds."""
    text = read_text(path, most_mb=1).replace("\N{NO-BREAK SPACE}", " ").expandtabs(2)
    try:
        document = yaml.load(text, _Loader)
        _count_values(document, count())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not YAML text; save it as UTF-8") from error
    except Exception as error:  # from a date such as 2020-13-01, a wrong tag, or deep nesting
        raise InputError(f"{path}: a value cannot be read ({error})") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected lines of 'key: value'")
    return document


def validate(schema: type[_Schema], data: Any, source: object) -> _Schema:
    """Check `data`, and blame `source` and the key for the first fault."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"])
        if fault["type"] == "missing":
            problem = "is missing; add it"
        elif fault["type"] == "value_error":
            problem = fault["msg"].removeprefix("Value error, ")
        else:
            problem = f"{fault['msg']}, not {fault['input']!r}"
        raise InputError(f"{source}: {key + ': ' if key else ''}{problem}") from error
