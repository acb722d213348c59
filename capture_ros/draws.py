"""Random numbers in bulk. Each is a hash of its place, so that they are made in lanes."""

import math
from typing import Any

import numpy as np

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.lanes import WIDTH, aligned, load, store

_MULTIPLIERS = (0x9E3779B1, 0x6A09E667, 0xBB67AE85)  # odd, from the golden ratio, √2 and √3
_LEAST_BULK = 512  # draws; NumPy makes fewer as quickly


@inlined
def fill_uniform(out: Array, seed: float, used: int) -> None:
    """Fill `out` with the draws within ±1/2 that follow so many `used`, of a `seed` in [0, 1)."""
    whole = np.uint64(seed * 2.0**53)
    start = np.uint32(np.uint32(whole) + used)
    key = np.uint32(whole >> np.uint64(21))
    for i in range(len(out)):
        bits = np.uint32(start + np.uint32(i))
        for multiplier in _MULTIPLIERS:
            bits = np.uint32(np.uint32(bits ^ key) * np.uint32(multiplier))
            bits = np.uint32(bits ^ bits >> np.uint32(15))
        out[i] = np.float32(np.int32(bits)) * np.float32(2.0**-32)


@kernel
def _normals(count: int, seed: float) -> Array:
    """By Box and Muller's transform. None is beyond 6.5."""
    draws = aligned((-(-count // (2 * WIDTH)) * 2 * WIDTH,))
    fill_uniform(draws, seed, 0)
    for first in range(0, len(draws), 2 * WIDTH):
        radius = math.sqrt(-2 * math.log(max(2 * abs(load(draws, (first,))), 2.0**-30)))
        angle = math.tau * load(draws, (first + WIDTH,))
        store(draws, (first,), radius * math.cos(angle))
        store(draws, (first + WIDTH,), radius * math.sin(angle))
    return draws[:count].astype(np.float64)


def _is_bulk(size: Any) -> bool:
    count = math.prod(size) if isinstance(size, tuple) else size
    return isinstance(count, int) and count >= _LEAST_BULK


class BulkGenerator(np.random.Generator):
    """NumPy's generator, but several times as quick at many normal draws, which are column-major.

    Drawing them is most of the time that a simple NumPy model takes.
    """

    def standard_normal(self, size: Any = None, *rest: Any, **named: Any) -> Any:
        """As NumPy's, for a `size`, and the `rest` of its arguments or those `named`."""
        if rest or named or not _is_bulk(size):
            return super().standard_normal(size, *rest, **named)
        shape = size if isinstance(size, tuple) else (size,)
        return _normals(math.prod(shape), self.random()).reshape(shape, order="F")

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """As NumPy's, with a mean of `loc`, a standard deviation of `scale`, and a `size`."""
        shape = np.broadcast(loc, scale).shape if size is None else size
        if not _is_bulk(shape):
            return super().normal(loc, scale, size)
        draws = self.standard_normal(shape)
        draws *= scale
        draws += loc
        return draws
