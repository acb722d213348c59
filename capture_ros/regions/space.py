"""Stratified configuration spaces."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array

if TYPE_CHECKING:
    import shapely

INFEASIBLE = -1


class Located(NamedTuple):
    """Each point's kind (n,), as an index or INFEASIBLE, and its place on that stratum (n, c)."""

    kinds: Array
    points: Array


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

    def shapes(self, lower: Array, upper: Array) -> "list[shapely.Geometry] | None":
        """A planar space's strata for each kind, at least within this box. None: not planar."""
        return None

    def describe(self) -> dict[str, Any]:
        """JSON that identifies the space. Fitted files and region messages hold it."""
        return {"type": "custom", "kinds": list(self.kinds)}


def enclose(lower: Array, upper: Array) -> tuple[Array, Array]:
    """The boxes (n, c) around the boxes (parts, n, c) that are not empty."""
    empty = (lower > upper).any(axis=-1, keepdims=True)
    return (
        np.where(empty, np.inf, lower).min(axis=0, initial=np.inf),
        np.where(empty, -np.inf, upper).max(axis=0, initial=-np.inf),
    )
