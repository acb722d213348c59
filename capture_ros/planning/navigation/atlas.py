"""The map that a robot builds as it goes."""

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.world.sight import hidden

_SPACING = 0.04  # metres between the points that are kept
_CLEARED = 5.0  # metres; further off, beams are too far apart to show that something has gone
_MOST_POINTS = 200_000


class Atlas:
    """Every hit so far, but for those whose place a later scan has seen again.

    Attributes:
        points: (k, 2), oldest first, in the odometry's frame.
    """

    def __init__(self) -> None:
        self.points = np.empty((0, 2))
        self._distinct = 0

    def add(self, origin: Array, hits: Array, free: Array) -> None:
        """Take a scan's `origin`, `hits` and `free` ranges, as `read_scan` gives them."""
        self.points = _updated(self.points, origin, hits, free)
        if len(self.points) > 1.3 * self._distinct + 500:
            cells = np.floor(self.points[::-1] / _SPACING).astype(np.int64) @ [1, 2**32]
            latest = np.sort(np.unique(cells, return_index=True)[1])[:_MOST_POINTS]
            self.points = self.points[len(cells) - 1 - latest[::-1]]
            self._distinct = len(self.points)


@kernel
def _updated(points: Array, origin: Array, hits: Array, free: Array) -> Array:
    kept = np.empty((len(points) + len(hits), 2))
    count = 0
    for i, is_hidden in enumerate(hidden(points, origin, free)):
        x, y = points[i, 0], points[i, 1]
        if is_hidden or (x - origin[0]) ** 2 + (y - origin[1]) ** 2 > _CLEARED**2:
            kept[count, 0], kept[count, 1] = x, y
            count += 1
    last_x = last_y = np.inf
    for i, (x, y) in enumerate(hits):
        next_x, next_y = hits[(i + 1) % len(hits)]
        if (next_x - last_x) ** 2 + (next_y - last_y) ** 2 > _SPACING**2:
            kept[count, 0], kept[count, 1] = last_x, last_y = x, y
            count += 1
    return kept[:count]
