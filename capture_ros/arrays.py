"""Array types, angle wrapping and the compiler settings that every kernel shares."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Fast arithmetic, less the assumption that nothing is infinite: unbounded regions are.
_OPTIONS = {
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"},
}


def kernel(function: _Function) -> _Function:
    """Compile a function, and keep the result on disk."""
    return cast(_Function, numba.njit(**_OPTIONS)(function))


def threaded_kernel(function: _Function) -> _Function:
    """Compile a function whose `prange` loops run on every core."""
    return cast(_Function, numba.njit(parallel=True, **_OPTIONS)(function))


def wrap(differences: Array, is_angle: Array) -> Array:
    """Bring the angles among `differences` into [-π, π); `is_angle` broadcasts against it."""
    if not is_angle.any():
        return differences
    return np.where(is_angle, (differences + np.pi) % (2 * np.pi) - np.pi, differences)
