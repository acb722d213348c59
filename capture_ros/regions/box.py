"""Boxes, whose faces are contact strata. A box with no finite side is free space."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.space import INFEASIBLE, CompiledSpace, Located, as_points

if TYPE_CHECKING:
    import shapely


@dataclass(frozen=True, eq=False)
class BoxSpace(CompiledSpace):
    """The configurations within an axis-aligned box. Kind i touches i faces at once.

    Attributes:
        lower: (c,). A bound for each configuration name; -inf for an open side.
        upper: (c,). Likewise, with inf.
        tolerance: A point this close to a face, on either side, is in contact with it.
    """

    lower: Array
    upper: Array
    tolerance: float = 1e-4

    @classmethod
    def free(cls, dimensions: int) -> "BoxSpace":
        """The unbounded space of so many `dimensions`, which has no contact."""
        return cls(np.full(dimensions, -np.inf), np.full(dimensions, np.inf))

    @cached_property
    def kinds(self) -> tuple[str, ...]:  # type: ignore[override]
        """Free, then faces by falling dimension, down to edges and corners."""
        bounded_axes = np.isfinite(self._sides).any(axis=0).sum()
        names = ["free"]
        for faces in range(1, bounded_axes + 1):
            generic_name = "face" if faces == 1 else f"{faces}-faces"
            names.append({0: "corner", 1: "edge"}.get(len(self.lower) - faces, generic_name))
        return tuple(names)

    @cached_property
    def _sides(self) -> Array:
        return np.array([self.lower, self.upper], np.float64)

    def locate(self, points: Array) -> Located:
        """Count the faces that each of `points` (n, c) touches, and project it onto them."""
        return Located(*_locate(as_points(points, len(self.lower)), self._sides, self.tolerance))

    def _clip_boxes(self, boxes: Array, first_kind: int) -> Array:
        return _clip(boxes, first_kind, self._sides)

    def shapes(self, lower: Array, upper: Array) -> "list[shapely.Geometry] | None":
        """The rectangle, its sides and its corners. Open sides end at `lower` and `upper` (2,)."""
        if len(self.lower) != 2:
            return None
        import shapely

        ends = np.where(np.isfinite(self._sides), self._sides, [lower, upper])
        xs, ys = (side[np.isfinite(side)] for side in self._sides.T)
        lines = [[(x, y) for y in ends[:, 1]] for x in xs]
        lines += [[(x, y) for x in ends[:, 0]] for y in ys]
        corners = shapely.MultiPoint([(x, y) for x in xs for y in ys])
        strata = [shapely.box(*ends.ravel()), shapely.MultiLineString(lines), corners]
        return strata[: len(self.kinds)]

    def describe(self) -> dict[str, Any]:
        """JSON of the bounds, with null for an open side, and of the tolerance."""
        lower, upper = (
            [bound if np.isfinite(bound) else None for bound in side]
            for side in self._sides.tolist()
        )
        return {"type": "box", "lower": lower, "upper": upper, "tolerance": self.tolerance}


@kernel
def _locate(points: Array, sides: Array, tolerance: float) -> tuple[Array, Array]:
    kinds = np.zeros(len(points), np.int64)
    projected = points.copy()
    for i in range(len(points)):
        feasible = True
        for axis, value in enumerate(points[i]):
            above = value - sides[0, axis]
            below = sides[1, axis] - value
            feasible &= above >= -tolerance and below >= -tolerance
            if above <= tolerance or below <= tolerance:
                kinds[i] += 1
                projected[i, axis] = sides[0 if above <= tolerance else 1, axis]
        if not feasible:
            kinds[i] = INFEASIBLE
    return kinds, projected


@kernel
def _clip(boxes: Array, first_kind: int, sides: Array) -> Array:
    """A dimension keeps its whole range only if the others can supply the kind's faces."""
    for index, i in np.ndindex(boxes.shape[1:3]):
        kind = first_kind + index
        lower = boxes[0, index, i]
        upper = boxes[1, index, i]
        touching = 0
        for axis, (low, high) in enumerate(sides.T):
            lower[axis] = max(lower[axis], low)
            upper[axis] = min(upper[axis], high)
            touching += lower[axis] == low > -np.inf or upper[axis] == high < np.inf
        for axis, (low, high) in enumerate(sides.T):
            at_low = lower[axis] == low > -np.inf
            at_high = upper[axis] == high < np.inf
            if touching < kind or lower[axis] > upper[axis]:
                lower[axis] = np.inf
                upper[axis] = -np.inf
            elif touching == kind and at_low != at_high:
                lower[axis] = upper[axis] = low if at_low else high
    return boxes
