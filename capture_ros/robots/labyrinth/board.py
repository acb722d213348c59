"""What the board's maker would state, and so what a planner may know."""

from capture_ros.errors import InputError
from capture_ros.robots.labyrinth.space import MazeSpace
from capture_ros.tasks.task import Task

X, VX, Y, VY, TILT_X, TILT_Y = range(6)  # indices in the state
POSITION = [X, Y]
VELOCITY = [VX, VY]
TILTS = [TILT_X, TILT_Y]
GRAVITY = 9.81  # m/s²
TILT_LIMIT = 0.08  # rad
RATE_LIMIT = 0.5  # rad/s


def maze_space(task: Task) -> MazeSpace:
    """The space of `task`, which holds its `maze`. Raises InputError if it is not in one."""
    if not isinstance(task.space, MazeSpace):
        raise InputError(f"{task.source}: space: name a maze, as in {{maze: FILE}}")
    return task.space
