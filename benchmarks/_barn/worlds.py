"""The BARN worlds, and their score."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.sim.course import Course

START = np.array([-2.25, 3.0, 1.57])
GOAL = np.array([-2.25, 13.0])
GOAL_RADIUS = 1.0  # m
TIME_LIMIT = 100.0  # s
HALVES = "tuning", "reported"
_CYLINDER_RADIUS = 0.075  # m
_IDEAL_SPEED = 2.0  # m/s


class World(NamedTuple):
    """BARN's world of this `number`, whose reference path has this `length` in metres."""

    number: int
    length: float
    course: Course

    def score(self, seconds: float) -> float:
        """BARN's score for arriving after `seconds`: 0.5 at best."""
        ideal = self.length / _IDEAL_SPEED
        return ideal / min(max(seconds, 2 * ideal), 8 * ideal)


def read_worlds(folder: Path | str, half: str = "tuning") -> list[World]:
    """The "tuning" `half` of the worlds in `folder`, at even places, or the "reported" half.

    Raises:
        InputError: A file is missing, or is not a table of numbers; or worlds are missing.
    """
    cylinders = _table(Path(folder, "cylinders.csv"), "world,x,y")
    lengths = _table(Path(folder, "lengths.csv"), "world,path_length")
    if len(lengths) < 2 or not np.isin(lengths[:, 0], cylinders[:, 0]).all():
        raise InputError(f"{folder}: list two or more worlds in lengths.csv, each with cylinders")
    discs = np.column_stack([cylinders[:, 1:], np.full(len(cylinders), _CYLINDER_RADIUS)])
    return [
        World(int(number), float(length), Course(discs[cylinders[:, 0] == number]))
        for number, length in lengths[HALVES.index(half) :: 2]
    ]


def _table(path: Path, header: str) -> Array:
    try:
        columns = range(len(header.split(",")))
        return np.loadtxt(path, delimiter=",", skiprows=1, usecols=columns, ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: give a table with the columns {header}: {error}") from error
