"""What a base's rollout costs: the way that is left, how near it comes to things, and its effort."""

import math

import numpy as np

from capture_ros.arrays import Array, borrowing, kernel
from capture_ros.planning.navigation.grids import Frame, value_at
from capture_ros.regions.stopping.base import COS, HEADING, SIN, SPEED, X, Y
from capture_ros.world.outline import rotated
from capture_ros.world.surroundings import Snapshot, is_free, stood_on

Body = tuple[Array, Array, Array, tuple[float, float, float, float, float]]
"""An outline's corners (k, 2); its normals, with its extent along each (e, 3); the points (p, 2)
on it that look for obstacles; and its middle's x and y, its radius about that, its nose, and half of its least width."""

Obstacles = tuple[Frame, Array, Array, Array]
"""A grid's frame, each cell's distance from the nearest point and that one's index, and the points."""

Goal = tuple[float, float, float, float]
"""x, y, the heading or NaN, and the tolerance."""


def body_of(corners: Array) -> Body:
    """The body whose convex outline has these `corners` (k, 2)."""
    points = corners @ [1, 1j]
    edges = np.roll(points, -1) - points
    normals = -1j * edges / np.abs(edges)
    shadows = (points * normals.conj()[:, None]).real
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
    spokes = corners - middle
    radius = float(np.hypot(*spokes.T).max())
    probes = np.vstack([middle, middle + 0.8 * spokes[:: len(corners) // 8 + 1]])
    sides = np.column_stack([normals.real, normals.imag, shadows.max(axis=1)])
    half_width = float(np.ptp(shadows, axis=1).min()) / 2
    return corners, sides, probes, (*middle.tolist(), radius, radius, half_width)


@borrowing
def _margin(margins: Array, speed: float) -> float:
    level = min(speed / margins[0, 1], margins.shape[1] - 1.001)
    return margins[1, int(level)] + level % 1 * (
        margins[1, int(level) + 1] - margins[1, int(level)]
    )


@borrowing
def _clearance(
    body: Body, obstacles: Obstacles, x: float, y: float, cos: float, sin: float
) -> float:
    """From the outline at this place to the nearest obstacle; negative if that is inside."""
    _, sides, probes, middle = body
    (left, bottom, cell), distances, nearest, points = obstacles
    least = 1.0
    last = -1
    for probe in range(len(probes)):
        dx, dy = rotated(probes[probe, 0], probes[probe, 1], cos, sin)
        column, row = (x + dx - left) / cell + 0.5, (y + dy - bottom) / cell + 0.5
        if not (0 <= column < nearest.shape[1] and 0 <= row < nearest.shape[0]):
            continue
        index = nearest[int(row), int(column)]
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


@borrowing
def _unseen_corners(
    snapshot: Snapshot, corners: Array, x: float, y: float, cos: float, sin: float
) -> int:
    count = 0
    for i in range(0, len(corners), len(corners) // 8 + 1):
        dx, dy = rotated(corners[i, 0], corners[i, 1], cos, sin)
        count += not (
            is_free(snapshot, x + dx, y + dy) or stood_on(snapshot, corners, x + dx, y + dy)
        )
    return count


@kernel
def rollout_costs(
    paths: Array,
    place: Array,
    body: Body,
    obstacles: Obstacles,
    field: tuple[Frame, Array],
    snapshot: Snapshot,
    goal: Goal,
    margins: Array,
    W: Array,
) -> Array:
    """The cost (n,) of each of the `paths` (T + 1, 6, n), in metres.

    Args:
        paths: From the robot's place.
        place: Its x, y, and its heading's cosine and sine.
        body: Its outline.
        obstacles: Those around it.
        field: The cost that is left from each place.
        snapshot: For the space that has been seen.
        goal: Where the way ends.
        margins: (2, L). At each of L rising speeds, that speed and the room that its stop needs.
    """
    steps = len(paths) - 1
    corners, _, _, (middle_x, middle_y, _, nose, _) = body
    frame, values = field
    goal_x, goal_y, goal_heading, tolerance = goal
    start_heading = math.atan2(place[3], place[2])
    at_first = _clearance(body, obstacles, place[0], place[1], place[2], place[3])
    costs = np.zeros(paths.shape[2])
    for i in range(len(costs)):
        cost = 0.0
        reached = value_at(values, frame, place[0], place[1]) + 0.5
        for step in range(1, steps + 1):
            dx, dy = rotated(paths[step, X, i], paths[step, Y, i], place[2], place[3])
            x, y = place[0] + dx, place[1] + dy
            cos, sin = rotated(paths[step, COS, i], paths[step, SIN, i], place[2], place[3])
            clearance = _clearance(body, obstacles, x, y, cos, sin)
            needed = W[10] * _margin(margins, paths[step, SPEED, i])
            lacking = max(needed - clearance, 0.0)
            cost += W[0] * lacking + W[1] * max(W[2] - clearance, 0.0) ** 2
            if clearance < min(at_first - 0.01, W[8]):
                cost += (steps + 1 - step) * (W[3] + reached) + W[9] * reached
                break
            if step <= W[4]:
                cost += W[5] * _unseen_corners(snapshot, corners, x, y, cos, sin)
            dx, dy = rotated(middle_x, middle_y, cos, sin)
            left = value_at(values, frame, x + dx, y + dy)
            ahead = value_at(values, frame, x + dx + nose * cos, y + dy + nose * sin)
            away = math.sqrt((x - goal_x) ** 2 + (y - goal_y) ** 2)
            reached = left + min(away, 0.5)
            if away > 0.5:
                reached += W[6] * min(max(ahead - left, -nose), nose)
            elif away < tolerance and not math.isnan(goal_heading):
                error = start_heading + paths[step, HEADING, i] - goal_heading
                reached -= 0.3 * (np.pi - abs((error + np.pi) % math.tau - np.pi))
            moved = (
                paths[step, X, i] - paths[step - 1, X, i],
                paths[step, Y, i] - paths[step - 1, Y, i],
            )
            backwards = -moved[0] * paths[step, COS, i] - moved[1] * paths[step, SIN, i]
            cost += reached * (1 + W[9] * (step == steps)) + W[7] * max(backwards, 0.0)
        costs[i] = cost / steps
    return costs
