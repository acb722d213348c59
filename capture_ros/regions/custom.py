"""A user's own space, checked at the boundary."""

from typing import TYPE_CHECKING, Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.space import INFEASIBLE, Located, Space

if TYPE_CHECKING:
    import shapely


class CheckedSpace(Space):
    """Passes calls on to `inner`, and blames it by `name` for answers of the wrong form."""

    def __init__(self, inner: Space, name: str) -> None:
        self.inner, self._name = inner, name
        self.kinds = tuple(getattr(inner, "kinds", ()))
        if not self.kinds or len({*self.kinds, "infeasible"}) <= len(self.kinds):
            raise InputError(f"the space {name} needs `kinds`: distinct names for its strata")

    def locate(self, points: Array) -> Located:
        """The inner space's answer, if it has a valid kind and a finite place for each point."""
        try:
            kinds, placed = map(np.asarray, self.inner.locate(np.array(points, dtype=np.float64)))
        except Exception as error:
            raise InputError(f"the space {self._name} raised {error!r}") from error
        if not (
            (kinds.shape, placed.shape) == (points.shape[:1], points.shape)
            and kinds.dtype.kind in "biu"
            and ((kinds >= INFEASIBLE) & (kinds < len(self.kinds))).all()
            and np.isfinite(placed).all()
        ):
            raise InputError(
                f"the space {self._name} must return integer kinds (n,) from {INFEASIBLE} to "
                f"{len(self.kinds) - 1}, and finite points (n, c)"
            )
        return Located(kinds.astype(np.int64), placed)

    def clip_kinds(self, boxes: Array) -> Array:
        """As the inner space."""
        return self.inner.clip_kinds(boxes)

    def shapes(self, lower: Array, upper: Array) -> "list[shapely.Geometry] | None":
        """As the inner space."""
        return self.inner.shapes(lower, upper)

    def describe(self) -> dict[str, Any]:
        """As the inner space."""
        return self.inner.describe()
