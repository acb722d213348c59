"""A rover and its site, from above."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.sim.sites import Site
from capture_ros.sim.trip import GOAL_RADIUS
from capture_ros.tasks import Task
from capture_ros.tasks.view import View
from capture_ros.viz.colours import PLAN
from capture_ros.viz.ground import course_shapes, ring, robot_shapes
from capture_ros.viz.shapes import Camera, Colour, Shape

_CLOSE_UP = 4.0  # m, from its bottom to its top
_SURROUNDINGS = 4.0  # m
_WIDEST = 2.4  # the overview's width, as a multiple of its height


class RoverView(View):
    """Draws the rover of `task` in a `site`, in the site's frame."""

    def __init__(self, task: Task, site: Site) -> None:
        self.axes = task.spec.axes(task.spec.pose[:2])
        self.lower, self.upper = site.bounds
        self.stroke = 0.02
        self._site = site
        self._footprint = np.array(task.spec.footprint)

    def keep_to(self, places: Array) -> None:
        """Show no more of the site than the surroundings of these `places` (n, 2)."""
        self.lower = np.maximum(self.lower, places.min(axis=0) - _SURROUNDINGS)
        self.upper = np.minimum(self.upper, places.max(axis=0) + _SURROUNDINGS)

    def walls(self) -> list[Shape]:
        """The site's obstacles."""
        return course_shapes(self._site.course.discs, self._site.course.boxes)

    def scene(self) -> list[Shape]:
        """The obstacles and the goal."""
        return [*self.walls(), self.ring("goal", self._site.goal, PLAN)]

    def ring(self, name: str, centre: Array, colour: Colour) -> Shape:
        """A circle of the goal's size, with this `name`, `centre` and `colour`."""
        return ring(name, centre, GOAL_RADIUS, colour, 2 * self.stroke)

    def robot(self, state: Array) -> list[Shape]:
        """The footprint at the pose in `state`."""
        return robot_shapes(self._footprint, state[:3])

    def cameras(self, state: Array) -> list[Camera]:
        """An overview, and a close-up that follows `state`."""
        x, y = (self.lower + self.upper) / 2
        width, height = 1.02 * (self.upper - self.lower)
        height = max(height, width / _WIDEST)
        return [
            Camera((0, 1), (x, y), max(width, height), height),
            Camera((0, 1), (state[0], state[1]), _CLOSE_UP, _CLOSE_UP),
        ]
