"""Validation of a user's own space."""

from typing import TYPE_CHECKING, Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.space import INFEASIBLE, Located, Space

if TYPE_CHECKING:
    import shapely


class CheckedSpace(Space):
    """Delegates to the space `inner` and validates its answers. Errors call it `name`.

    Raises:
        InputError: The space has no `kinds`, or they are not distinct.
    """

    def __init__(self, inner: Space, name: str) -> None:
        self.inner = inner
        self._name = name
        self.kinds = tuple(getattr(inner, "kinds", ()))
        if not self.kinds or len({*self.kinds, "infeasible"}) <= len(self.kinds):
            raise InputError(f"the space {name} needs `kinds`: distinct names for its strata")

    def locate(self, points: Array) -> Located:
        """Locate a copy of `points` (n, c) in the inner space.

        Raises:
            InputError: It raised, or did not give a valid kind and a finite point for each.
        """
        try:
            kinds, projected = map(np.asarray, self.inner.locate(np.array(points, np.float64)))
        except Exception as error:
            raise InputError(f"the space {self._name} raised {error!r}") from error
        if not (
            kinds.shape == points.shape[:1]
            and projected.shape == points.shape
            and kinds.dtype.kind in "biu"
            and ((kinds >= INFEASIBLE) & (kinds < len(self.kinds))).all()
            and np.isfinite(projected).all()
        ):
            raise InputError(
                f"the space {self._name} must return integer kinds (n,) from {INFEASIBLE} to "
                f"{len(self.kinds) - 1}, and finite points (n, c)"
            )
        return Located(kinds.astype(np.int64), projected)

    def gaps(self, points: Array) -> Array | None:
        """The inner space's gaps at a copy of `points` (n, c).

        Raises:
            InputError: It raised, or did not give a row of finite numbers for each.
        """
        try:
            gaps = self.inner.gaps(np.array(points, np.float64))
            gaps = None if gaps is None else np.asarray(gaps, np.float64)
        except Exception as error:
            raise InputError(f"the space {self._name} raised {error!r} in `gaps`") from error
        if gaps is not None and not (gaps.shape[:-1] == (len(points),) and np.isfinite(gaps).all()):
            raise InputError(f"the space {self._name} must return finite gaps (n, G), or None")
        return gaps

    def clip_kinds(self, boxes: Array) -> Array:
        """Have the inner space clip `boxes` (2, kinds, n, c)."""
        return self.inner.clip_kinds(boxes)

    def shapes(self, lower: Array, upper: Array) -> "list[shapely.Geometry] | None":
        """The inner space's strata between `lower` and `upper`."""
        return self.inner.shapes(lower, upper)

    def describe(self) -> dict[str, Any]:
        """The inner space's description."""
        return self.inner.describe()
