"""Array types, checks, angle wrapping, and the compiler settings that every kernel shares."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from capture_ros.errors import InputError
from capture_ros.kernel_cache import kernel_cache
from capture_ros.openmp import prefer_sleeping_pool

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
LARGEST = 1e15  # squares of anything larger overflow the single-precision kernels
MAX_SINGLE = 1024.0  # beyond which single precision rounds by over 6e-5

# With any looser arithmetic, a kernel rounds differently when just compiled than when loaded from
# the cache, and a seed's first run would differ from its later ones.
_OPTIONS = {"error_model": "numpy", "fastmath": {"nsz"}}

prefer_sleeping_pool()


def _compiled(function: _Function, **options: bool) -> _Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    dispatcher._cache = kernel_cache(function)  # as `cache=True` does with numba's own
    return cast(_Function, dispatcher)


def kernel(function: _Function) -> _Function:
    """Compile `function` with numba at its first call, and keep the result on disk."""
    return _compiled(function)


def inlined(function: _Function) -> _Function:
    """As `kernel`, but the code of `function` is always inlined into the kernels that call it."""
    return _compiled(function, forceinline=True)


def borrowing(function: _Function) -> _Function:
    """As `inlined`, for a `function` that neither makes nor returns an array.

    numba then counts no references to its arguments, which can take most of its time.
    """
    dispatcher = inlined(function)
    dispatcher.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return dispatcher


def threaded_kernel(function: _Function) -> _Function:
    """As `kernel`, but the `prange` loops of `function` run on every core."""
    return _compiled(function, parallel=True)


def wrap(differences: Array, is_angle: Array) -> Array:
    """Bring the angles among `differences` into [-π, π); `is_angle` broadcasts against it."""
    if not is_angle.any():
        return differences
    return np.where(is_angle, (differences + np.pi) % (2 * np.pi) - np.pi, differences)


@inlined
def wrapped(difference: Any) -> Any:
    """One `difference` of angles, in radians, brought into [-π, π]. It is `wrap` for kernels."""
    number = type(difference)  # so that single precision stays single
    return difference - number(2 * np.pi) * np.rint(difference * number(0.5 / np.pi))


@inlined
def clamp(value: Any, limit: Any) -> Any:
    """`value` kept within ±`limit`, in a kernel. Either may be a number or lanes."""
    return min(max(value, -limit), limit)


@inlined
def squared_norm(x: Any, y: Any) -> Any:
    """The squared length of the vector (`x`, `y`), in a kernel. They may be numbers or lanes."""
    return x * x + y * y


@kernel
def fits_single(states: Array) -> bool:
    """Whether `states` are near enough to the origin for a rollout in single precision."""
    largest = 0.0
    for value in states.flat:
        largest = max(largest, abs(value))
    return largest <= MAX_SINGLE


def single(values: Array) -> Array:
    """`values` as the kernels take them: contiguous, and in single precision."""
    return np.ascontiguousarray(values, np.float32)


def chunk_slices(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` items that together cover `count` items."""
    return [slice(first, first + size) for first in range(0, count, size)]


def checked(values: ArrayLike, names: tuple[str, ...], label: str) -> Array:
    """Convert a caller's numbers to float64, and validate them.

    Args:
        values: Numbers whose last axis runs along `names`. A scalar counts as one entry.
        names: The name of each entry, such as a task's states.
        label: What an error calls the values, such as "state".

    Raises:
        InputError: The last axis has the wrong length, or a value is NaN or beyond ±LARGEST.
    """
    array = np.asarray(values, dtype=np.float64)
    array = array if array.ndim else array[None]
    if array.shape[-1] != len(names):
        raise InputError(f"{label} has {array.shape[-1]} values; give {len(names)}: {list(names)}")
    if array.ndim == 1 and math.hypot(*array.tolist()) < LARGEST:  # quicker, for one row
        return array
    in_range = np.abs(array) < LARGEST
    if np.count_nonzero(in_range) < in_range.size:
        index = tuple(np.argwhere(~in_range)[0])
        raise InputError(
            f"{label}: {names[index[-1]]} is {array[index]}; give a finite number under 1e15"
        )
    return array


@kernel
def weighted_sums(weights: Array, rows: Array) -> Array:
    """`weights @ rows`, for (m, k) and (k, n), skipping the rows whose weight is zero.

    BLAS would start threads of its own, which take the cores from the kernels'.
    """
    out = np.zeros((len(weights), rows.shape[1]), rows.dtype)
    for row, column in np.ndindex(weights.shape):
        weight = weights[row, column]
        total = out[row]
        values = rows[column]
        if weight != 0:
            for i in range(len(total)):
                total[i] += weight * values[i]
    return out
