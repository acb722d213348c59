"""Boxes, whose faces are contact strata. A box with no finite side is free space."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.space import INFEASIBLE, Located, Space, as_points

if TYPE_CHECKING:
    import shapely


@dataclass(frozen=True, eq=False)
class BoxSpace(Space):
    """Configurations within `lower` and `upper` (c,). Kind i touches i faces at once."""

    lower: Array
    upper: Array
    tolerance: float = 1e-4

    @classmethod
    def free(cls, dimensions: int) -> "BoxSpace":
        """The space with no contact."""
        return cls(np.full(dimensions, -np.inf), np.full(dimensions, np.inf))

    @cached_property
    def kinds(self) -> tuple[str, ...]:  # type: ignore[override]
        """Free, then faces by falling dimension, down to edges and corners."""
        bounded = int((np.isfinite(self.lower) | np.isfinite(self.upper)).sum())
        names = ["free"]
        for faces in range(1, bounded + 1):
            other = "face" if faces == 1 else f"{faces}-faces"
            names.append({0: "corner", 1: "edge"}.get(len(self.lower) - faces, other))
        return tuple(names)

    @cached_property
    def _sides(self) -> Array:
        return np.array([self.lower, self.upper], np.float64)

    def locate(self, points: Array) -> Located:
        """Count the faces within the tolerance."""
        return Located(*_locate(as_points(points, len(self.lower)), self._sides, self.tolerance))

    def clip_kinds(self, boxes: Array) -> Array:
        """A dimension keeps its whole range only if the others can supply the kind's faces."""
        return _clip(boxes, self._sides)

    def shapes(self, lower: Array, upper: Array) -> "list[shapely.Geometry] | None":
        """The rectangle, its sides and its corners. Open sides end at the given box."""
        if len(self.lower) != 2:
            return None
        import shapely

        sides = self._sides
        ends = np.where(np.isfinite(sides), sides, [lower, upper])
        xs, ys = (side[np.isfinite(side)] for side in sides.T)
        lines = [[(x, y) for y in ends[:, 1]] for x in xs]
        lines += [[(x, y) for x in ends[:, 0]] for y in ys]
        corners = shapely.MultiPoint([(x, y) for x in xs for y in ys])
        strata = [shapely.box(*ends.ravel()), shapely.MultiLineString(lines), corners]
        return strata[: len(self.kinds)]

    def describe(self) -> dict[str, Any]:
        """The bounds, with null for an open side."""
        lower, upper = (
            [float(bound) if np.isfinite(bound) else None for bound in side]
            for side in (self.lower, self.upper)
        )
        return {"type": "box", "lower": lower, "upper": upper, "tolerance": self.tolerance}


@kernel
def _locate(points: Array, sides: Array, tolerance: float) -> tuple[Array, Array]:
    kinds, placed = np.zeros(len(points), np.int64), points.copy()
    for i in range(len(points)):
        feasible = True
        for axis, value in enumerate(points[i]):
            above, below = value - sides[0, axis], sides[1, axis] - value
            feasible &= above >= -tolerance and below >= -tolerance
            if above <= tolerance or below <= tolerance:
                kinds[i] += 1
                placed[i, axis] = sides[0 if above <= tolerance else 1, axis]
        kinds[i] = kinds[i] if feasible else INFEASIBLE
    return kinds, placed


@kernel
def _clip(boxes: Array, sides: Array) -> Array:
    for kind, i in np.ndindex(boxes.shape[1:3]):
        lower, upper, touching = boxes[0, kind, i], boxes[1, kind, i], 0
        for axis, (least, most) in enumerate(sides.T):
            lower[axis], upper[axis] = max(lower[axis], least), min(upper[axis], most)
            touching += lower[axis] == least > -np.inf or upper[axis] == most < np.inf
        for axis, (least, most) in enumerate(sides.T):
            low, high = lower[axis] == least > -np.inf, upper[axis] == most < np.inf
            if touching < kind or lower[axis] > upper[axis]:
                lower[axis], upper[axis] = np.inf, -np.inf
            elif touching == kind and low != high:
                lower[axis] = upper[axis] = least if low else most
    return boxes
