"""Rebuilding a built-in space from its description."""

from typing import Any

import numpy as np

from capture_ros.errors import InputError
from capture_ros.files.maze_file import Maze
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.maze import MazeSpace
from capture_ros.regions.space import Space


def space_from_description(description: dict[str, Any]) -> Space:
    """The inverse of `Space.describe`. It imports nothing, so it cannot make a user's space."""
    if description["type"] == "maze":
        return MazeSpace(Maze.model_validate(description["maze"]), description["tolerance"])
    if description["type"] == "box":
        lower = np.nan_to_num(np.array(description["lower"], dtype=float), nan=-np.inf)
        upper = np.nan_to_num(np.array(description["upper"], dtype=float), nan=np.inf)
        return BoxSpace(lower, upper, description["tolerance"])
    raise InputError("this region is in a task's own space; pass that task's `space` too")
