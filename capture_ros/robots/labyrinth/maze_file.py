"""Maze files."""

from pathlib import Path

from pydantic import Field, model_validator

from capture_ros.files.schema import Finite, Positive, Schema, validate
from capture_ros.files.yaml_file import read_yaml

Point = tuple[Finite, Finite]


class Maze(Schema):
    """A board in metres, with the origin at the inside of its lower left corner.

    Attributes:
        size: The width and height inside the border.
        walls: Each one's centre line, as (x0, y0, x1, y1). The border is not among them.
        holes: Their centres.
    """

    size: tuple[Positive, Positive]
    ball_radius: Positive
    hole_radius: Positive
    wall_thickness: Positive
    walls: tuple[tuple[Finite, Finite, Finite, Finite], ...] = Field(default=(), max_length=2000)
    holes: tuple[Point, ...] = Field(default=(), max_length=2000)
    start: Point
    goal: Point

    @model_validator(mode="after")
    def _fits_the_board(self) -> "Maze":
        width, height = self.size
        if max(self.size) > 5:
            raise ValueError(f"size {list(self.size)} is over 5 m; give lengths in metres")
        if min(self.size) <= 2 * self.ball_radius:
            raise ValueError("ball_radius: the ball does not fit the board; give it in metres")
        holes = {f"holes.{index}": hole for index, hole in enumerate(self.holes)}
        for key, (x, y) in {"start": self.start, "goal": self.goal, **holes}.items():
            if not (0 <= x <= width and 0 <= y <= height):
                raise ValueError(f"{key}: {[x, y]} is off the board; keep it within size")
        for index, (x0, y0, x1, y1) in enumerate(self.walls):
            if (x0, y0) == (x1, y1):
                raise ValueError(f"walls.{index}: both ends are {[x0, y0]}; give it a length")
            if min(x0, x1) > width or min(y0, y1) > height or max(x0, x1) < 0 or max(y0, y1) < 0:
                raise ValueError(f"walls.{index}: is off the board; give its ends in metres")
        return self


def read_maze(path: Path) -> Maze:
    """The maze in the YAML file at `path`. Raises InputError if it is not a valid one."""
    return validate(Maze, read_yaml(path), path)
