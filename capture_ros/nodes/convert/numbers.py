"""Numbers, flat.

All pass through `float`, `int` or `array`, because a NumPy scalar in a message can abort the
process.
"""

from array import array

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked


def floats(values: ArrayLike) -> "array[float]":
    """Any numbers, flat, for a float64[] field."""
    return array("d", np.asarray(values, dtype=np.float64).tobytes())


def rows(values: ArrayLike, names: tuple[str, ...], label: str) -> Array:
    """A float64[] field as one or more finite rows, with a value for each of `names`."""
    flat = np.asarray(values, dtype=np.float64)
    whole = len(names) and len(flat) and len(flat) % len(names) == 0
    return checked(flat.reshape(-1, len(names)) if whole else flat[None], names, label)
