"""Boxes, whose faces are contact strata. A box with no finite side is free space."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.space import INFEASIBLE, Located, Space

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

    def locate(self, points: Array) -> Located:
        """Count the faces within the tolerance."""
        above, below = points - self.lower, self.upper - points
        low, high = above <= self.tolerance, below <= self.tolerance
        feasible = (np.minimum(above, below) >= -self.tolerance).all(axis=1)
        return Located(
            np.where(feasible, (low | high).sum(axis=1), INFEASIBLE),
            np.where(low, self.lower, np.where(high, self.upper, points)),
        )

    def clip(self, kind: int, lower: Array, upper: Array) -> tuple[Array, Array]:
        """A dimension keeps its whole range only if the others can supply `kind` faces."""
        lower, upper = np.maximum(lower, self.lower), np.minimum(upper, self.upper)
        low = (lower == self.lower) & np.isfinite(lower)
        high = (upper == self.upper) & np.isfinite(upper)
        touching = (low | high).sum(axis=1, keepdims=True)
        pinned = (low | high) & (touching == kind)
        empty = (touching < kind) | (lower > upper).any(axis=1, keepdims=True)
        return (
            np.where(empty, np.inf, np.where(pinned & ~low, upper, lower)),
            np.where(empty, -np.inf, np.where(pinned & ~high, lower, upper)),
        )

    def shapes(self, lower: Array, upper: Array) -> "list[shapely.Geometry] | None":
        """The rectangle, its sides and its corners. Open sides end at the given box."""
        if len(self.lower) != 2:
            return None
        import shapely

        sides = np.array([self.lower, self.upper])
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
