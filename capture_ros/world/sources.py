"""What every source of obstacles has, and the simplest source: a list of shapes."""

from collections.abc import Iterable

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.world.obstacles import Obstacle


class Source:
    """Obstacles in one frame, as they were at one time.

    Attributes:
        frame: The frame's name. "" means the frame that the robot's state is in.
        stamp: The time in integer nanoseconds, or None for obstacles that do not go out of date.
        obstacles: The obstacles that were given as shapes.
        rectangles: Those that were sensed in the plane: (m, 4) as x, y of the lower corner and
            then of the upper one.
        is_placed: Whether they are in a fixed frame, and not in the robot's.
        name: What a verdict calls the rectangles.

    Raises:
        InputError: The frame is not a string, or the stamp is not an integer.
    """

    obstacles: tuple[Obstacle, ...] = ()
    rectangles: Array = np.empty((0, 4))
    is_placed = True
    name = ""

    def __init__(self, frame: str, stamp: int | None) -> None:
        if not (isinstance(frame, str) and isinstance(stamp, int | np.integer | None)):
            raise InputError(
                f"give a frame's name and a stamp in integer nanoseconds, not {frame!r}, {stamp!r}"
            )
        self.frame = frame
        self.stamp = stamp


class Shapes(Source):
    """`obstacles` with a `frame` and a `stamp`, as `Source` defines them.

    Raises:
        InputError: One of them is not an `Obstacle`.
    """

    def __init__(
        self, obstacles: Iterable[Obstacle], frame: str = "", stamp: int | None = None
    ) -> None:
        super().__init__(frame, stamp)
        self.obstacles = tuple(obstacles)
        for obstacle in self.obstacles:
            if not isinstance(obstacle, Obstacle):
                raise InputError(f"obstacles: give an Obstacle, not a {type(obstacle).__name__}")
