"""Building a task's configuration space, from its `space` key or from a description."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from capture_ros.errors import InputError
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.space import Space

# `space: {maze: FILE}` is short for this part of the labyrinth. Like any part that a task names,
# it is imported only for a task that does.
_MAZE_SPACE = "capture_ros.robots.labyrinth.space:MazeSpace"


def maze_space(path: Path, tolerance: float) -> Space:
    """The space of the maze file at `path`, with contact within `tolerance` metres of a wall.

    Raises InputError if the file is not a valid maze.
    """
    space: Space = resolve_name(_MAZE_SPACE).read(path, tolerance)
    return space


def space_from_description(description: dict[str, Any]) -> Space:
    """The inverse of `Space.describe`, for a built-in space.

    A `description` comes from a message, so it never chooses what is imported.

    Raises:
        InputError: It describes a task's own space.
    """
    if description["type"] == "maze":
        space: Space = resolve_name(_MAZE_SPACE).from_description(description)
        return space
    if description["type"] == "box":
        lower = np.nan_to_num(np.array(description["lower"], dtype=float), nan=-np.inf)
        upper = np.nan_to_num(np.array(description["upper"], dtype=float), nan=np.inf)
        return BoxSpace(lower, upper, description["tolerance"])
    raise InputError("this region is in a task's own space; pass that task's `space` too")
