"""What a driver aims for, and whether it is getting anywhere."""

import math

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError

_LOOKAHEAD = 4.0  # metres along a path
_SPACING = 0.1
_SHIFT = 0.5  # metres by which a goal may move and be the same, as a localiser moves it
_PATIENCE = 4.0  # seconds
_PROGRESS = 0.4  # metres


class Target:
    """A goal, or the point some way along a path that stands for it.

    Attributes:
        aim: That point's x and y.
        heading: The one to end with, or NaN.
        ahead: (k, 2). The path from the robot to the aim; empty for a goal.
        beyond: Metres of the path after the aim.
    """

    def __init__(self) -> None:
        self.aim = np.zeros(2)
        self.heading = math.nan
        self.ahead = np.empty((0, 2))
        self.beyond = 0.0
        self._ends = np.full((2, 2), np.inf)
        self._covered = 0.0

    def update(self, goal: ArrayLike, position: Array) -> bool:
        """Take the `goal` for a robot at `position`, and say whether it is a new one.

        Raises:
            InputError: It is not x and y, those and a heading, or a path (n, 2).
        """
        try:
            values = np.asarray(goal, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"the goal: {error}") from error
        has_heading = values.shape == (3,)
        if values.ndim not in (1, 2) or not len(values):
            raise InputError("the goal: give x and y, those and a heading, or a path (n, 2)")
        values = checked(values, ("x", "y", "heading")[: 2 + has_heading], "the goal")
        self.heading = float(values[2]) if has_heading else math.nan
        points = np.atleast_2d(values)[:, :2]
        is_new = bool(np.abs(points[[0, -1]] - self._ends).max() > _SHIFT)
        self._ends = points[[0, -1]]
        self.aim, self.ahead, self.beyond = points[-1].copy(), np.empty((0, 2)), 0.0
        if len(points) > 1:
            self._follow(points, position, is_new)
        return is_new

    def _follow(self, points: Array, position: Array, is_new: bool) -> None:
        """The robot's place on a path never goes back, or skips ahead to where the path returns."""
        lengths = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())

        def between(first: float, last: float) -> tuple[Array, Array]:
            last = min(last, lengths[-1])
            count = min(math.ceil(max(last - first, 0) / _SPACING), 10_000) + 1
            along = np.linspace(min(first, last), last, count)
            return along, np.column_stack([np.interp(along, lengths, one) for one in points.T])

        first, last = (0.0, math.inf) if is_new else (self._covered, self._covered + _LOOKAHEAD / 2)
        along, places = between(first, last)
        distances = np.hypot(*(places - position).T)
        self._covered = along[(distances <= distances.min() + is_new * _SHIFT + 0.01).argmax()]
        along, self.ahead = between(self._covered, self._covered + _LOOKAHEAD)
        # Past a hairpin, the way to the aim would cut the path short.
        reached = np.hypot(*(self.ahead - self.ahead[0]).T) >= 0.7 * (along - along[0]) - 0.5
        count = int(np.cumprod(reached).sum())
        self.ahead = self.ahead[:count]
        self.aim = self.ahead[-1]
        self.beyond = float(lengths[-1] - along[count - 1])


class Progress:
    """Tells when a robot has stayed in one place for too long."""

    def __init__(self) -> None:
        self._since = math.inf
        self._place = np.full(2, np.inf)

    def is_held_up(self, time: float, position: Array) -> bool:
        """Whether it has been near this `position` for a while before `time`; true once a while."""
        is_held = time - self._since > _PATIENCE
        if is_held or math.dist(position, self._place) > _PROGRESS:
            self._since, self._place = time, position
        return is_held
