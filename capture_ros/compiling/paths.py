"""Where the lanes go at a branch. Both sides run for all of them, and then each keeps its own."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from capture_ros.compiling.vectors import Vector, is_number, where

MUTABLE = (list, dict, np.ndarray)


@dataclass(frozen=True, eq=False)
class Side:
    """The lanes that went one way at a branch.

    Attributes:
        mask: Which they are.
        before: The lanes that came to the branch.
        branch: The same object for both sides.
    """

    mask: Vector
    before: "Guard" = ()
    branch: object = None


Guard = tuple[Side, ...]
"""The lanes that are on any of these sides; all of them, if there are none."""


def mask_of(guard: Guard) -> Any:
    """The mask of the lanes in a `guard`, or True for all."""
    return reduce(operator.or_, (side.mask for side in guard)) if guard else True


def split(guard: Guard, condition: Vector) -> tuple[Guard, Guard]:
    """The lanes of a `guard` in which the `condition` holds, and the rest."""
    branch = object()
    holds = condition.of(condition.bits)
    reached = mask_of(guard)
    return (Side(holds & reached, guard, branch),), (Side(~holds & reached, guard, branch),)


def _united(sides: list[Side]) -> Guard:
    """Both sides of a branch stand for the lanes before it."""
    for side in sides:
        others = [other for other in sides if other.branch is not side.branch]
        if side.branch and len(others) == len(sides) - 2:
            return _united([*others, *side.before])
    return tuple(sides)


@dataclass(eq=False)
class Path:
    """The lanes in a `guard`, and the `variables` as they are for those."""

    guard: Guard
    variables: dict[str, Any]


@dataclass(frozen=True)
class Ambiguous:
    """Stands for a variable that is of another sort in some lanes. It is an error to use it."""

    reason: str


def zipped(leaf: Callable[..., Any], *values: Any) -> Any:
    """Apply `leaf` to the matching items of `values`, within tuples, lists, arrays and dicts.

    Raises:
        TypeError: They are not of one shape.
    """
    first = values[0]
    if all(isinstance(one, dict) and one.keys() == first.keys() for one in values):
        return {key: zipped(leaf, *(one[key] for one in values)) for key in first}
    if not all(isinstance(one, tuple | list | np.ndarray) for one in values):
        return leaf(*values)
    if len({len(one) for one in values}) > 1:
        raise TypeError("it has another length on each side of a branch")
    items = [zipped(leaf, *column) for column in zip(*values, strict=True)]
    if isinstance(first, np.ndarray):
        return np.array(items, object)
    return getattr(type(first), "_make", type(first))(items)


def chosen(mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes of the `mask`, and `b` in the rest. Both may hold other values.

    Raises:
        TypeError: They differ in anything but numbers.
    """

    def leaf(a: Any, b: Any) -> Any:
        if a is b or (type(a) is type(b) and isinstance(a, int | float | str) and a == b):
            return a
        if not (is_number(a) and is_number(b)):
            raise TypeError(
                f"it is a {type(a).__name__} on one side of a branch, and a {type(b).__name__} on "
                "the other; only numbers may differ"
            )
        return where(mask, a, b)

    return a if a is b or mask is True else zipped(leaf, a, b)


def joined(paths: Sequence[Path], on_copy: Callable[..., None]) -> Path:
    """The path on which these `paths` go on together.

    A list, array or dict that differs among them becomes a new one. `on_copy` is told of all three.
    """
    *others, last = paths
    variables = last.variables
    for path in others:
        mask = mask_of(path.guard)
        for name in {**variables, **path.variables}:
            sides = [one.get(name) for one in (path.variables, variables)]
            if name not in path.variables or name not in variables:
                value = {**variables, **path.variables}[name]
                missing = math.nan if is_number(value) else value
                sides = [one.get(name, missing) for one in (path.variables, variables)]
            try:
                variables[name] = chosen(mask, *sides)
            except TypeError as error:
                variables[name] = Ambiguous(str(error))
            if isinstance(variables[name], MUTABLE) and sides[0] is not sides[1]:
                on_copy(variables[name], *sides)
    return Path(_united([side for path in paths for side in path.guard]), variables)
