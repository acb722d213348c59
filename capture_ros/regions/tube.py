"""One tube: where the robot's pose stays over a whole window, and what its footprint sweeps."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.pose import turned

if TYPE_CHECKING:
    import shapely

_TURNS = 8  # equal parts of a heading's range, at whose ends the footprint is placed


def pose_errors(poses: Array, centres: Array, has_heading: bool) -> Array:
    """How far `poses` are from `centres`, both (T, p, n), along the centres' axes.

    Those turn with the last of the p values, if a pose `has_heading`.
    """
    errors = poses - centres
    if has_heading:
        errors[:, 0], errors[:, 1] = turned(errors[:, 0], errors[:, 1], -centres[:, -1])
        errors[:, -1] -= math.tau * np.rint(errors[:, -1] / math.tau)
    return np.abs(errors)


@dataclass(frozen=True, eq=False)
class Tube:
    """Holds the pose after every one of T steps at once, with probability at least 1 - alpha.

    A pose has the p values of the task's `pose`, in the state's frame.

    Attributes:
        path: (T + 1, p). The start, and then the predicted poses.
        half_widths: (T, p). How far each later pose may be off: along and across the predicted
            heading, and then in the rest. All are infinite for an unbounded tube.
        has_heading: Whether a pose ends in a heading. Without one, the widths are along x and y.
        footprint: (k, 2). The robot's outline in its own frame, in metres; empty for a point.
    """

    path: Array
    half_widths: Array
    has_heading: bool
    footprint: Array

    @property
    def is_bounded(self) -> bool:
        """Whether the calibration says anything of this window."""
        return bool(np.isfinite(self.half_widths).all())

    def contains(self, poses: ArrayLike) -> bool:
        """Whether it holds all of `poses` (T, p). Raises InputError for another shape."""
        poses = np.asarray(poses, float)
        if poses.shape != self.half_widths.shape:
            raise InputError(f"poses have the shape {poses.shape}; give {self.half_widths.shape}")
        errors = pose_errors(poses[..., None], self.path[1:, :, None], self.has_heading)
        return bool((errors[..., 0] <= self.half_widths).all())

    def swept(self) -> "shapely.Geometry | None":
        """The ground that the footprint may cover from the start on, or None if that is unbounded.

        The footprint counts as its convex hull, and as moving straight from one step to the next.
        """
        if not self.is_bounded:
            return None
        import shapely

        corners = self._corners()
        return shapely.union_all(shapely.convex_hull(shapely.linestrings(_in_pairs(corners))))

    def _corners(self) -> Array:
        """For the start and each step, points (T + 1, ·, 2) whose hull holds every footprint."""
        widths = np.pad(self.half_widths, ((1, 0), (0, 0)))
        headings = self.path[:, -1:] * self.has_heading
        turns = np.minimum(widths[:, -1:], math.pi) * self.has_heading
        outline = self.footprint if len(self.footprint) else np.zeros((1, 2))
        angles = headings + turns * np.linspace(-1, 1, _TURNS + 1)
        x, y = turned(outline[:, 0], outline[:, 1], angles[..., None])
        # Between two placings a corner moves on an arc, which bulges past their chord.
        bulge = np.hypot(*outline.T).max() * (1 - np.cos(turns / _TURNS))
        signs = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
        along, across = (widths[:, :2] + bulge).T[..., None] * signs[:, None]
        box = np.stack(turned(along, across, headings), axis=-1) + self.path[:, None, :2]
        placed = np.stack([x, y], axis=-1).reshape(len(box), -1, 1, 2)
        return (placed + box[:, None]).reshape(len(box), -1, 2)


def _in_pairs(corners: Array) -> Array:
    return np.concatenate([corners[:-1], corners[1:]], axis=1)
