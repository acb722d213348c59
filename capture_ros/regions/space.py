"""Stratified configuration spaces."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError

if TYPE_CHECKING:
    import shapely

INFEASIBLE = -1


class Located(NamedTuple):
    """Each point's kind (n,), as an index or INFEASIBLE, and its place on that stratum (n, c)."""

    kinds: Array
    points: Array


def as_points(points: Array, size: int) -> Array:
    """Configurations (n, size) for a kernel, which does not check its indices."""
    if (array := np.ascontiguousarray(points, np.float64)).shape[1:] != (size,):
        raise InputError(f"configurations have the shape {array.shape}; give (n, {size})")
    return array


class Space(ABC):
    """The feasible configurations, divided into kinds of stratum such as free, edge and corner.

    A space of your own sets `kinds` and implements `locate`.
    """

    kinds: tuple[str, ...]

    @abstractmethod
    def locate(self, points: Array) -> Located:
        """Classify `points` (n, c), and move those in contact onto their stratum."""

    def clip(self, kind: int, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Shrink boxes (n, c) around their part in this kind; lower > upper where there is none."""
        return lower, upper

    def clip_kinds(self, boxes: Array) -> Array:
        """`clip` for every kind's boxes (2, kinds, n, c), in place."""
        for kind in range(len(self.kinds)):
            boxes[0, kind], boxes[1, kind] = self.clip(kind, boxes[0, kind], boxes[1, kind])
        return boxes

    def shapes(self, lower: Array, upper: Array) -> "list[shapely.Geometry] | None":
        """A planar space's strata for each kind, at least within this box. None: not planar."""
        return None

    def describe(self) -> dict[str, Any]:
        """JSON that identifies the space. Fitted files and region messages hold it."""
        return {"type": "custom", "kinds": list(self.kinds)}
