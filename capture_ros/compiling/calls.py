"""What a step may call: other plain functions, and the pure parts of Python and NumPy."""

import inspect
import sys
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from capture_ros.compiling.library import FUNCTIONS, vector_in

_PURE_MODULES = {"builtins", "math", "numpy", "scipy", "operator", "_operator", "itertools"}
_PURE_MODULES |= {"functools", "_functools", "collections", "copy"}
_IMPURE = {"print", "input", "open", "exec", "eval", "setattr", "breakpoint"}
_IN_PLACE = {"fill_diagonal", "copyto", "place", "putmask", "setitem", "at"}
_FLOATS = (float, np.float32, np.float64)
_VIEWS = {"asarray", "reshape", "ravel", "transpose", "squeeze"}
_RESIZING = {"append", "extend", "insert", "pop", "remove", "clear", "update", "setdefault"}
_RESIZING |= {"popitem", "sort", "reverse", "fill", "put"}


def _module_of(function: Any) -> str:
    if isinstance(function, FunctionType):
        return str(function.__globals__.get("__name__"))
    owner = getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        return type(owner).__module__
    return getattr(function, "__module__", None) or type(function).__module__


def plain_function(function: Any) -> tuple[FunctionType, tuple[Any, ...]] | None:
    """The user's Python function behind a `function`, with any `self`; None for a library's."""
    function = getattr(function, "py_func", function)  # numba's, or a compiled step
    package = _module_of(function).partition(".")[0]
    if package in _PURE_MODULES or package in sys.stdlib_module_names:
        return None
    if isinstance(function, FunctionType):
        return function, ()
    method = function if isinstance(function, MethodType | type) else function.__call__
    if isinstance(method, MethodType) and isinstance(method.__func__, FunctionType):
        return method.__func__, (method.__self__,)
    return None


def changed_by(function: Any) -> Any:
    """The list, array or dict that calling a `function` changes, or None."""
    is_changing = inspect.isbuiltin(function) and function.__name__ in _RESIZING
    return function.__self__ if is_changing else None


def call_library(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call a library's `function` with `arguments` and `keywords`, which may hold vectors.

    Raises:
        TypeError: It may give another answer at each call, or cannot take vectors.
    """
    module = _module_of(function)
    name = getattr(function, "__name__", type(function).__name__)
    if "random" in module or name == "rvs":
        raise TypeError("take random numbers from `noise`, and say how many in @compiled(noise=)")
    is_record = (
        isinstance(function, type) and module.partition(".")[0] not in sys.stdlib_module_names
    )
    if name in _IMPURE or not (module.partition(".")[0] in _PURE_MODULES or is_record):
        raise TypeError(f"{name} is not maths, nor a plain Python function")
    if name in _IN_PLACE or "out" in keywords or function is np.put:
        raise TypeError("change an array by assigning to its items")
    array = getattr(function, "__self__", None)
    if isinstance(array, np.ndarray) and name == "astype" and arguments[0] in _FLOATS:
        return array.astype(object)
    if isinstance(array, np.ndarray) and getattr(np, name, None) in FUNCTIONS:
        return call_library(getattr(np, name), array, *arguments, **keywords)
    values = (*arguments, *keywords.values())
    is_lazy = any(hasattr(value, "__next__") for value in values)
    if is_lazy or vector_in(*values) is not None:
        result = FUNCTIONS.get(function, function)(*arguments, **keywords)
    elif name in _VIEWS:
        result = function(*arguments, **keywords)
    else:
        result = function(*map(_as_numbers, arguments), **keywords)
    return with_room_for_vectors(result)


def with_room_for_vectors(value: Any) -> Any:
    """`value`; or, for a new array of floats, a copy into which the step can put vectors."""
    is_floats = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(object) if is_floats else value


def _as_numbers(value: Any) -> Any:
    is_objects = isinstance(value, np.ndarray) and value.dtype == object
    return value.astype(float) if is_objects else value
