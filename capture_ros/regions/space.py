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
    """Where n configurations of c dimensions lie in a space.

    Attributes:
        kinds: (n,). Each one's index into the space's kinds, or INFEASIBLE.
        points: (n, c). Each one projected onto its stratum.
    """

    kinds: Array
    points: Array


def as_points(points: Array, size: int) -> Array:
    """`points` as contiguous float64, for a kernel, which does not check its indices.

    Raises:
        InputError: Their shape is not (n, `size`).
    """
    array = np.ascontiguousarray(points, np.float64)
    if array.shape[1:] != (size,):
        raise InputError(f"configurations have the shape {array.shape}; give (n, {size})")
    return array


class Space(ABC):
    """The feasible configurations, divided into kinds of stratum such as free, edge and corner.

    A space of your own sets `kinds`, their names, and implements `locate`. Shapes count n points
    or boxes, in c dimensions.
    """

    kinds: tuple[str, ...]

    @abstractmethod
    def locate(self, points: Array) -> Located:
        """Classify `points` (n, c), and project those in contact onto their stratum."""

    def clip(self, kind: int, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Shrink the boxes from `lower` to `upper` (n, c) around their part in one `kind`.

        A box with no such part comes back with lower > upper. The default shrinks nothing, which
        only makes bounding boxes looser.
        """
        return lower, upper

    def clip_kinds(self, boxes: Array) -> Array:
        """Apply `clip` in place to `boxes` (2, kinds, n, c): lower corners, then upper ones."""
        for kind in range(len(self.kinds)):
            boxes[0, kind], boxes[1, kind] = self.clip(kind, *boxes[:, kind])
        return boxes

    def gaps(self, points: Array) -> Array | None:
        """How far `points` (n, c) are from each of G contacts: (n, G), negative in an overlap.

        A distilled stand-in learns them, so each should be smooth near zero. With the default,
        None, it searches for the boundary with `locate`, which is less exact.
        """
        return None

    def shapes(self, lower: Array, upper: Array) -> "list[shapely.Geometry] | None":
        """The geometry of each kind, at least from `lower` to `upper` (2,); None if not planar."""
        return None

    def describe(self) -> dict[str, Any]:
        """JSON that identifies the space. Fitted files and region messages hold it."""
        return {"type": "custom", "kinds": list(self.kinds)}


class CompiledSpace(Space):
    """A space with a kernel that clips the boxes of every kind in one call."""

    @abstractmethod
    def _clip_boxes(self, boxes: Array, first_kind: int) -> Array:
        """Clip `boxes` (2, kinds, n, c) in place, for consecutive kinds from the first."""

    def clip(self, kind: int, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Run the kernel on a copy of the boxes from `lower` to `upper` (n, c), for one `kind`."""
        lower, upper = self._clip_boxes(np.array([[lower], [upper]], np.float64), kind)[:, 0]
        return lower, upper

    def clip_kinds(self, boxes: Array) -> Array:
        """Clip all `boxes` in one call, unless a subclass has a `clip` of its own."""
        if type(self).clip is CompiledSpace.clip:
            return self._clip_boxes(boxes, 0)
        return super().clip_kinds(boxes)
