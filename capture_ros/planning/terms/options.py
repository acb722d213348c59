"""Checks of a term's options. Each raises an InputError that begins with the option's key."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from capture_ros.arrays import LARGEST, Array
from capture_ros.errors import InputError

Scale = float | Mapping[str, float]
"""How much of each name counts as 1: one number for all, or some by name, with 1 for the rest."""


def number(value: Any, key: str, least: float = -LARGEST) -> float:
    """`value`, the option `key`, as a finite number that is no less than `least`."""
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not least <= result < LARGEST:
        sort = "finite number" if least < 0 else "positive number" if least else "number, 0 or more"
        raise InputError(f"{key}: is {value!r}; give a {sort}")
    return result


def positive(value: Any, key: str) -> float:
    """`value`, the option `key`, as a finite number above 0."""
    return number(value, key, 1 / LARGEST)


def require_names(names: Sequence[str], known: Sequence[str], key: str) -> None:
    """Refuse `names`, from the option `key`, that are not `known`."""
    for name in names:
        if name not in known:
            raise InputError(f"{key}: '{name}' is not one of {list(known)}")


def by_name(values: Any, known: Sequence[str], key: str) -> dict[str, Any]:
    """`values`, the option `key`, as a mapping from at least one of the `known` names."""
    if not (isinstance(values, Mapping) and values):
        raise InputError(f"{key}: is {values!r}; give NAME: VALUE for some of {list(known)}")
    require_names(list(values), known, key)
    return dict(values)


def numbers_by_name(values: Any, known: Sequence[str], key: str) -> dict[str, float]:
    """As `by_name`, for `values` that are finite numbers, with the same `known` and `key`."""
    named = by_name(values, known, key)
    return {name: number(value, f"{key}.{name}") for name, value in named.items()}


def inverse_scales(scale: Scale, names: Sequence[str]) -> Array:
    """One over the `scale` of each of `names`: (k,)."""
    if not isinstance(scale, Mapping):
        return np.full(len(names), 1 / positive(scale, "scale"))
    require_names(list(scale), names, "scale")
    return np.array([1 / positive(scale.get(name, 1), f"scale.{name}") for name in names])
