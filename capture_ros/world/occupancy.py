"""An occupancy grid, as obstacles."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import LARGEST, Array, checked
from capture_ros.errors import InputError
from capture_ros.world.sources import Source

_UNKNOWN = -1
_OCCUPIED = 100
_SPACING = 0.05  # metres


class OccupancyMap(Source):
    """A grid of square cells, as in `nav_msgs/OccupancyGrid`.

    Args:
        grid: (rows, columns) of 0 (free) to 100 (occupied) and -1 (unknown), or of booleans that
            are true where occupied. Row 0 has the least y, and column 0 the least x.
        resolution: A cell's side in metres.
        origin: x and y of the outer corner of cell (0, 0). A third value, the yaw, must be 0.
        frame: The name of the frame that `origin` is in.
        stamp: When the map was made, in integer nanoseconds.
        threshold: The least value that counts as occupied.
        unknown_is_free: Whether unknown cells, and all that is outside the grid, count as free.

    Attributes:
        cells: 0 where free, 1 where occupied and -1 where unknown. A border of one more cell, which
            is stretched without end, stands for the outside.

    Raises:
        InputError: A value is out of range, or the grid is rotated.
    """

    name = "map"

    def __init__(
        self,
        grid: ArrayLike,
        resolution: float,
        origin: ArrayLike = (0.0, 0.0),
        frame: str = "",
        stamp: int | None = None,
        *,
        threshold: int = 1,
        unknown_is_free: bool = False,
    ) -> None:
        super().__init__(frame, stamp)
        try:
            cells = np.asarray(grid)
            self.resolution = float(resolution)
        except (TypeError, ValueError) as error:
            raise InputError(f"a map takes a grid and a resolution: {error}") from error
        if cells.dtype == bool:
            cells = _OCCUPIED * cells
        if cells.ndim != 2 or not np.isin(cells, range(_UNKNOWN, _OCCUPIED + 1)).all():
            raise InputError("a map's grid must be (rows, columns) of -1 to 100, or of booleans")
        if not (0 < self.resolution < LARGEST and 0 < threshold <= _OCCUPIED):
            raise InputError("a map needs a positive resolution, and a threshold of 1 to 100")
        names = ("x", "y", "yaw")[: max(np.size(origin), 2)]
        x, y, *yaw = checked(np.ravel(origin), names, "the map's origin")
        if any(yaw):
            raise InputError("the map is rotated; resample it along the axes of its frame")
        self.origin = x, y
        unknown = np.int8(0 if unknown_is_free else _UNKNOWN)
        cells = np.pad(cells.astype(np.int8), 1, constant_values=_UNKNOWN)
        self.cells = np.where(cells == _UNKNOWN, unknown, cells >= threshold).copy(order="C")

    @cached_property
    def rectangles(self) -> Array:  # type: ignore[override]
        """Those that tile all that is not free: (m, 4)."""
        _, rows, columns = merge_cells(self.cells[None] != 0)
        order = np.argsort(_z_order(rows.sum(axis=1), columns.sum(axis=1)), kind="stable")
        xs = self._edges(self.origin[0], self.cells.shape[1])[columns[order]]
        ys = self._edges(self.origin[1], self.cells.shape[0])[rows[order]]
        return np.stack([xs, ys], axis=2).reshape(-1, 4)

    @cached_property
    def surface(self) -> Array:
        """Points (k, 2) on the borders of what is occupied, at most 5 cm apart, by rising y."""
        shares = np.linspace(0, 1, math.ceil(self.resolution / _SPACING - 1e-6) + 1)[:, None]
        points = []
        for axis, along in enumerate(np.eye(2)):
            rows, columns = np.nonzero(np.diff(self.cells == 1, axis=axis))
            starts = np.column_stack([columns, rows]) - along
            points.append((starts[:, None] + shares * along).reshape(-1, 2))
        distinct = np.unique(np.vstack(points)[:, ::-1], axis=0)[:, ::-1]
        return np.ascontiguousarray(distinct * self.resolution + self.origin)

    def _edges(self, origin: float, count: int) -> Array:
        """The edges (count + 1,) of the cells along one axis, the border's two included."""
        return np.hstack([-LARGEST, origin + self.resolution * np.arange(count - 1), LARGEST])


def _z_order(rows: Array, columns: Array) -> Array:
    """Each cell's place (k,) on a curve that keeps neighbours close, as `bounding_tree` likes."""
    bits = np.arange(20)[:, None]
    return (((rows >> bits & 1) * 2 + (columns >> bits & 1)) << 2 * bits).sum(axis=0)


def merge_cells(grids: Array) -> tuple[Array, Array, Array]:
    """Rectangles that tile the true cells of `grids` (n, rows, columns).

    Returns:
        Each rectangle's grid (k,), and its half-open ranges of rows (k, 2) and of columns (k, 2).
    """
    changes = np.diff(grids, axis=2, prepend=False, append=False)
    grid, row, column = np.unravel_index(np.flatnonzero(changes), changes.shape)
    runs = np.column_stack([grid[::2], column[::2], column[1::2], row[::2]])
    runs = runs[np.lexsort(runs.T[::-1])]
    # A run joins the one before it if they differ only by one row.
    begins = (np.diff(runs, axis=0, prepend=-1) != (0, 0, 0, 1)).any(axis=1)
    tops = runs[begins]
    bottoms = runs[np.roll(begins, -1)]
    return tops[:, 0], np.column_stack([tops[:, 3], bottoms[:, 3] + 1]), tops[:, 1:3]
