"""What the board's maker would state, and so what a planner may know."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.space import INFEASIBLE
from capture_ros.robots.labyrinth.space import MazeSpace
from capture_ros.tasks.task import Task

X, VX, Y, VY, TILT_X, TILT_Y = range(6)
POSITION, VELOCITY, TILTS = [X, Y], [VX, VY], [TILT_X, TILT_Y]
GRAVITY = 9.81
TILT_LIMIT = 0.08
RATE_LIMIT = 0.5


def maze_space(task: Task) -> MazeSpace:
    """The task's space, which holds its `maze`. Raises InputError if it is not in one."""
    if not isinstance(task.space, MazeSpace):
        raise InputError(f"{task.source}: space: name a maze, as in {{maze: FILE}}")
    return task.space


def require_standing_room(space: MazeSpace, point: Array, label: str) -> None:
    """Refuse a place for the marble that is in a wall or over a hole."""
    holes = np.reshape(space.maze.holes, (-1, 2))
    if space.locate(point[None]).kinds[0] == INFEASIBLE:
        raise InputError(f"{label} {point.tolist()} is not a ball's radius clear of the walls")
    if (np.linalg.norm(holes - point, axis=1) <= space.maze.hole_radius).any():
        raise InputError(f"{label} {point.tolist()} is in a hole; move it")
