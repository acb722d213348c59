"""Settings, from YAML or from Python, checked against pydantic models."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from capture_ros.errors import InputError

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Alpha = Annotated[float, Field(gt=0, lt=1, allow_inf_nan=False)]
_Schema = TypeVar("_Schema", bound="Schema")


class Schema(BaseModel):
    """Frozen settings. Keys match in any letter case, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def subset(self, schema: type[_Schema]) -> _Schema:
        """The keys of `schema`, which this one inherits from, with none of the others."""
        return schema.model_construct(**{key: getattr(self, key) for key in schema.model_fields})

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        folded = {str(key).strip().lower(): value for key, value in data.items()}
        if len(folded) < len(data):
            raise ValueError("a key is given twice, in different letter case; keep one")
        for key in folded.keys() - cls.model_fields.keys():
            raise ValueError(unknown_key(cls, key))
        return {key: value for key, value in folded.items() if value is not None}


def unknown_key(schema: type[Schema], key: str) -> str:
    """A complaint about `key`, which suggests the nearest key of `schema`, or lists them all."""
    close = difflib.get_close_matches(key, schema.model_fields, n=1)
    mend = f"did you mean {close[0]}?" if close else f"use {', '.join(schema.model_fields)}"
    return f"unknown key '{key}'; {mend}"


def validate(schema: type[_Schema], data: Any, source: object) -> _Schema:
    """`data` as a `schema`. Raises InputError, naming `source` and the key, for the first fault."""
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
            problem = re.sub(r" at 0x\w+", "", f"{fault['msg']}, not {fault['input']!r}")
        raise InputError(f"{source}: {key + ': ' if key else ''}{problem}") from error
