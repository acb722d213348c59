"""Numbers, flat.

All pass through `float`, `int` or `array`, because a NumPy scalar in a message can abort the
process.
"""

from array import array

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked


def floats(values: ArrayLike) -> "array[float]":
    """Any `values`, flat, for a float64[] field."""
    return array("d", np.asarray(values, dtype=np.float64).tobytes())


def rows(values: ArrayLike, names: tuple[str, ...], label: str) -> Array:
    """The `values` of a float64[] field as one or more rows, with one for each of `names`.

    Raises:
        InputError: They do not make whole, finite rows. It blames `label`.
    """
    flat = np.asarray(values, dtype=np.float64)
    whole = len(names) and len(flat) and len(flat) % len(names) == 0
    return checked(flat.reshape(-1, len(names)) if whole else flat[None], names, label)
