"""The quadrotor from above and from the side."""

from collections.abc import Mapping

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.quadrotor.course import ROOM
from capture_ros.tasks.plant import Percept
from capture_ros.tasks.task import Task
from capture_ros.tasks.view import View
from capture_ros.viz.shapes import Camera, Shape
from capture_ros.viz.solids import obstacle_shapes
from capture_ros.viz.stage import NEAR, Stage

_INK = (0.1, 0.1, 0.1, 1.0)
_OBSTACLE = (0.45, 0.45, 0.45, 0.25)  # faint, as the robot is often behind one
_WAYPOINT = (0.8, 0.15, 0.55, 1.0)
_ROTORS = 0.08 * np.array([[1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0]])


class QuadrotorView(View):
    """Draws the quadrotor of `task`, in metres in the room's frame."""

    labels: Mapping[str, str] = {name: name for name in ("robot", "waypoints", "obstacles")}

    def __init__(self, task: Task) -> None:
        self.axes = task.spec.axes(task.spec.position)
        self.stroke = 0.02

    def embed(self, configurations: Array) -> Array:
        """The `configurations` (n, 3) themselves, which are positions in the room."""
        return configurations

    def scene(self) -> list[Shape]:
        """The floor's grid."""
        ends = np.array([[[x, 0, 0], [x, ROOM[1], 0]] for x in np.linspace(0, ROOM[0], 11)])
        lines = np.concatenate([ends, ends[..., [1, 0, 2]]]).reshape(-1, 3)
        return [Shape("floor", "lines", lines, (0.85, 0.85, 0.85, 1.0), self.stroke / 2)]

    def surroundings(self, percept: Percept) -> list[Shape]:
        """The obstacles and the waypoints in `percept`."""
        waypoints = Shape("waypoints", "balls", percept.waypoints, _WAYPOINT, 0.16)
        solids = [shape._replace(colour=_OBSTACLE) for shape in obstacle_shapes(percept.obstacles)]
        return [*solids, waypoints]

    def robot(self, state: Array) -> list[Shape]:
        """Two arms and four rotors, at the pose in `state`."""
        from scipy.spatial.transform import Rotation

        rotors = state[:3] + Rotation.from_euler("xyz", state[6:9]).apply(_ROTORS)
        return [
            Shape("robot", "lines", rotors, _INK, self.stroke),
            Shape("robot", "balls", rotors, _INK, 0.09),
        ]

    def stage(self, state: Array) -> Stage:
        """A few metres round the robot, from above and behind, in any `state`."""
        return Stage((0.0, 0.0, 0.0), 4.6, pitch=1.15, slack=NEAR)

    def cameras(self, state: Array) -> list[Camera]:
        """The whole room from above, and a close-up from the side that follows `state`."""
        width, depth, height = ROOM
        return [
            Camera((0, 1), (width / 2, depth / 2), 1.03 * width, 1.03 * depth),
            Camera((0, 2), (state[0], height / 2), 4.0, 1.1 * height),
        ]
