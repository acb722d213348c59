"""Random obstacle courses, in metres from a corner of the room's floor."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.world.obstacles import Obstacle

ROOM = np.array([10.0, 10.0, 3.5])
_LEGS = 5
_OBSTACLES = 24
_LEG_LENGTHS = (2.0, 4.5)
_HEIGHTS = (0.8, 2.4)
CLEARANCES = (0.45, 0.9)  # the least and the greatest, of an obstacle from the nearest leg


class Course(NamedTuple):
    """`waypoints` (legs + 1, 3), from the start on, and obstacles beside the legs between them."""

    waypoints: Array
    obstacles: tuple[Obstacle, ...]


def draw_course(rng: np.random.Generator, clearances: tuple[float, float] = CLEARANCES) -> Course:
    """A course from `rng`. Each pillar and balloon is within `clearances` of the nearest leg."""
    points = [np.array([*rng.uniform(1.5, ROOM[:2] - 1.5), rng.uniform(*_HEIGHTS)])]
    while len(points) <= _LEGS:
        point = np.array([*rng.uniform(1, ROOM[:2] - 1), rng.uniform(*_HEIGHTS)])
        if _LEG_LENGTHS[0] < np.linalg.norm(point - points[-1]) < _LEG_LENGTHS[1]:
            points.append(point)
    route = np.linspace(points[:-1], points[1:], 200).reshape(-1, 3)
    obstacles: list[Obstacle] = []
    while len(obstacles) < _OBSTACLES:
        centre = rng.uniform(0, ROOM)
        size = rng.uniform(0.15, 0.4, 3)
        if len(obstacles) % 2:
            clearance = np.linalg.norm(route - centre, axis=1).min() - size[0]
            obstacle = Obstacle(sphere=(*centre, size[0]))
        else:
            centre[2] = size[2] = ROOM[2] / 2
            beyond_faces = (np.abs(route - centre) - size).clip(min=0)
            clearance = np.linalg.norm(beyond_faces, axis=1).min()
            obstacle = Obstacle(box=(*(centre - size), *(centre + size)))
        if clearances[0] < clearance < clearances[1]:
            obstacles.append(obstacle)
    return Course(np.array(points), tuple(obstacles))
