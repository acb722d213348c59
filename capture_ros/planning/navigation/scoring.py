"""What a base's rollout costs: the way that is left, and how near it comes to things.

Costs are in metres of the way that is left, at each step.
"""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, borrowing, inlined, kernel, wrapped
from capture_ros.planning.navigation.grids import Frame, value_at
from capture_ros.regions.stopping.base import COS, HEADING, SIN, SPEED, X, Y
from capture_ros.world.outline import Place, placed, rotated
from capture_ros.world.surroundings import Snapshot, is_free, stood_on

ROOM = 0.15  # metres from the outline, beyond which more room is no better
_CLOSE = 30.0  # for each square metre within that
_SHORT = 60.0  # for each metre less than a stop from this speed needs
_BLOCKED = 3.0  # for each step after one that no tube would pass
_UNSEEN = 2.0  # for each corner in unseen space
_UNSEEN_IF_HELD_UP = 15.0
_UNSEEN_STEPS = 8  # after which a sensor may well have looked there
_FACING = 1.5  # for each metre more that is left from the nose
_BACKWARDS = 3.0  # for each metre
_LAST_STEP = 8.0  # more steps that the last one counts for
_TURNED = 0.3  # for each radian off the goal's heading
_NEAR_GOAL = 0.5  # metres, within which the robot's origin counts, and not its middle
_MOST_PROBES = 8

Obstacles = tuple[Frame, Array, Array]
"""A grid's frame, the index of the point that is nearest to each cell or -1, and those points."""

Goal = tuple[float, float, float, float]
"""x, y, the heading or NaN, and the tolerance."""


class Body(NamedTuple):
    """A convex outline, in the robot's frame.

    Attributes:
        corners: (k, 2).
        sides: (k, 3). Each one's outward normal, and its distance from the origin.
        probes: (p, 2). The places that look for their nearest obstacle. The first is its middle.
        radius: About that middle.
        half_width: Half of the narrowest gap that it passes.
    """

    corners: Array
    sides: Array
    probes: Array
    radius: float
    half_width: float

    @classmethod
    def of(cls, corners: Array) -> "Body":
        """The body with these `corners` (k, 2), which are anticlockwise."""
        points = corners @ [1, 1j]
        edges = np.roll(points, -1) - points
        normals = -1j * edges / np.abs(edges)
        shadows = (points * normals.conj()[:, None]).real
        sides = np.column_stack([normals.real, normals.imag, shadows.max(axis=1)])
        middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
        spokes = corners - middle
        probes = np.vstack([middle, middle + 0.8 * spokes[:: len(corners) // _MOST_PROBES + 1]])
        half_width = np.ptp(shadows, axis=1).min() / 2
        return cls(corners, sides, probes, float(np.hypot(*spokes.T).max()), float(half_width))


@borrowing
def _clearance(body: Body, obstacles: Obstacles, place: Place) -> float:
    """From the outline at `place` to the nearest obstacle; negative if that is inside."""
    (left, bottom, cell), nearest, points = obstacles
    sides, probes = body.sides, body.probes
    x, y, cos, sin = place
    least = np.inf
    last = -1
    for probe in range(len(probes)):
        dx, dy = rotated(probes[probe, 0], probes[probe, 1], cos, sin)
        column, row = (x + dx - left) / cell + 0.5, (y + dy - bottom) / cell + 0.5
        is_inside = 0 <= column < nearest.shape[1] and 0 <= row < nearest.shape[0]
        index = nearest[int(row), int(column)] if is_inside else -1
        if index < 0 and probe == 0:
            break
        if index >= 0 and index != last:
            last = index
            ahead, aside = rotated(points[index, 0] - x, points[index, 1] - y, cos, -sin)
            apart = -np.inf
            for i in range(len(sides)):
                apart = max(apart, sides[i, 0] * ahead + sides[i, 1] * aside - sides[i, 2])
            least = min(least, apart)
    return least


@inlined
def _halfway(first: Place, second: Place) -> Place:
    cos, sin = first[2] + second[2], first[3] + second[3]
    length = math.sqrt(cos * cos + sin * sin) + 1e-9
    return (first[0] + second[0]) / 2, (first[1] + second[1]) / 2, cos / length, sin / length


@borrowing
def _margin(margins: Array, speed: float) -> float:
    level = min(speed / margins[0, 1], margins.shape[1] - 1.001)
    slower, faster = margins[1, int(level)], margins[1, int(level) + 1]
    return slower + (level - int(level)) * (faster - slower)


@borrowing
def _unseen_corners(snapshot: Snapshot, corners: Array, place: Place) -> int:
    count = 0
    for i in range(0, len(corners), len(corners) // _MOST_PROBES + 1):
        dx, dy = rotated(corners[i, 0], corners[i, 1], place[2], place[3])
        x, y = place[0] + dx, place[1] + dy
        count += not (is_free(snapshot, x, y) or stood_on(snapshot, corners, x, y))
    return count


@borrowing
def _way_left(
    body: Body, field: tuple[Frame, Array], goal: Goal, place: Place, heading: float
) -> float:
    frame, values = field
    x, y, cos, sin = place
    away = math.sqrt((x - goal[0]) ** 2 + (y - goal[1]) ** 2)
    dx, dy = rotated(body.probes[0, 0], body.probes[0, 1], cos, sin)
    left = value_at(values, frame, x + dx, y + dy)
    if away > _NEAR_GOAL:
        nose = value_at(values, frame, x + dx + body.radius * cos, y + dy + body.radius * sin)
        return left + _NEAR_GOAL + _FACING * min(max(nose - left, -body.radius), body.radius)
    left = max(left - _NEAR_GOAL - body.radius, 0.0) + 2 * away - _FACING * body.radius
    if away < goal[3] and not math.isnan(goal[2]):
        return left + _TURNED * (abs(wrapped(heading - goal[2])) - np.pi)
    return left


@kernel
def rollout_costs(
    paths: Array,
    start: Place,
    body: Body,
    obstacles: Obstacles,
    field: tuple[Frame, Array],
    snapshot: Snapshot,
    goal: Goal,
    margins: Array,
    is_held_up: bool,
) -> Array:
    """The cost (n,) of each of the `paths` (T + 1, 6, n).

    Args:
        paths: From the robot's place.
        start: That place.
        body: Its outline.
        obstacles: Those around it.
        field: The cost that is left from each place.
        snapshot: For the space that has been seen.
        goal: Where the way ends.
        margins: (2, L). Evenly rising speeds from 0, and the room that a stop from each needs.
        is_held_up: If so, no plan may count on backing into unseen space, however late.
    """
    steps = len(paths) - 1
    heading = math.atan2(start[3], start[2])
    least = min(_clearance(body, obstacles, start) - 0.002, margins[1, 0])
    at_start = _way_left(body, field, goal, start, heading)
    unseen = _UNSEEN_IF_HELD_UP if is_held_up else _UNSEEN
    costs = np.zeros(paths.shape[2])
    for i in range(len(costs)):
        left = at_start
        before = start
        for step in range(1, steps + 1):
            x, y = paths[step, X, i], paths[step, Y, i]
            cos, sin = paths[step, COS, i], paths[step, SIN, i]
            place = placed(start, x, y, cos, sin)
            clearance = _clearance(body, obstacles, place)
            dx, dy = x - paths[step - 1, X, i], y - paths[step - 1, Y, i]
            if 2 * clearance < abs(dx) + abs(dy) + 2 * least:  # a corner may be cut in between
                clearance = min(clearance, _clearance(body, obstacles, _halfway(before, place)))
            before = place
            short = max(_margin(margins, paths[step, SPEED, i]) - clearance, 0.0)
            costs[i] += _SHORT * short + _CLOSE * max(ROOM - clearance, 0.0) ** 2
            if clearance < least:
                costs[i] += (steps + 1 - step) * (_BLOCKED + left)
                break
            backwards = max(-dx * cos - dy * sin, 0.0)
            if step <= _UNSEEN_STEPS or (is_held_up and backwards > 0):
                costs[i] += unseen * _unseen_corners(snapshot, body.corners, place)
            left = _way_left(body, field, goal, place, heading + paths[step, HEADING, i])
            costs[i] += left + _BACKWARDS * backwards
        costs[i] += _LAST_STEP * left
    return costs
