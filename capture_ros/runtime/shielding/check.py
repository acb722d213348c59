"""Whether a stop's tube keeps the robot's outline clear of all that it has seen, or not seen."""

import math

import numpy as np

from capture_ros.arrays import Array, borrowing, kernel
from capture_ros.regions.stopping.base import COS, HEADING, SIN, SPEED, X, Y
from capture_ros.runtime.shielding.shape import TURN_STEP, Shape
from capture_ros.world.outline import Place, outline_distance, placed, rotated
from capture_ros.world.surroundings import BUCKETS, Snapshot, bucket_range, is_free, stood_on

CLEAR, CREEPS, HIT, UNSEEN, UNBOUNDED = range(5)
CREEP_SPEED = 0.1  # m/s, of the outline's fastest point
_LONGEST_TURN = 0.06  # radians that are checked in one piece
_LONGEST_MOVE = 0.25  # metres
_STRAIGHT = 0.05  # of a creep's length, that may be its turning
_ROUNDING = 0.01  # of a creep's length, by which it may seem to come nearer

Finding = tuple[int, float, float]  # one of the five above, and where


@borrowing
def _hit_within(snapshot: Snapshot, normals: Array, limits: Array, place: Place) -> int:
    """A hit whose offsets from `place` along the `normals` are all within the `limits`, or -1."""
    points, starts = snapshot[:2]
    x, y, cos, sin = place
    front, back, left, right = limits[0], limits[1], limits[2], limits[3]
    middle_x, middle_y = rotated((front - back) / 2, (left - right) / 2, cos, sin)
    length, width = (front + back) / 2, (left + right) / 2
    first, last = bucket_range(snapshot, 0, x + middle_x, abs(cos) * length + abs(sin) * width)
    rows = bucket_range(snapshot, 1, y + middle_y, abs(sin) * length + abs(cos) * width)
    for row in range(rows[0], rows[1]):
        for i in range(starts[row * BUCKETS + first], starts[row * BUCKETS + last]):
            ahead, aside = rotated(points[i, 0] - x, points[i, 1] - y, cos, -sin)
            if (ahead <= front) & (ahead >= -back) & (aside <= left) & (aside >= -right):
                side = 4
                while side < len(normals):
                    if normals[side, 0] * ahead + normals[side, 1] * aside > limits[side]:
                        break
                    side += 1
                if side == len(normals):
                    return i
    return -1


@borrowing
def _unseen_rim(
    snapshot: Snapshot, shape: Shape, place: Place, along: float, across: float, turn: float
) -> Finding:
    """Whether the rim at `place`, grown by these half-widths, lies in space that was seen free."""
    corners, _, _, rim = shape
    x, y, cos, sin = place
    for i in range(len(rim)):
        ahead, left, out_x, out_y = rim[i, 0], rim[i, 1], rim[i, 2], rim[i, 3]
        swing = min(turn, 1.0) * abs(ahead * out_y - left * out_x)
        grown_x = ahead + out_x * swing + along * min(max(1.5 * out_x, -1), 1)
        grown_y = left + out_y * swing + across * min(max(1.5 * out_y, -1), 1)
        dx, dy = rotated(grown_x, grown_y, cos, sin)
        if not (is_free(snapshot, x + dx, y + dy) or stood_on(snapshot, corners, x + dx, y + dy)):
            bare_x, bare_y = rotated(ahead, left, cos, sin)
            if not stood_on(snapshot, corners, x + bare_x, y + bare_y):
                return UNSEEN, x + dx, y + dy
    return CLEAR, 0.0, 0.0


@kernel
def _check_tube(
    snapshot: Snapshot, shape: Shape, pose: Place, path: Array, widths: Array, clearance: float
) -> Finding:
    """What the tube around one `path` (T + 1, 6) meets. Its wide end is tried first."""
    _, normals, extents, _ = shape
    limits = np.empty(len(normals))
    unseen = CLEAR, 0.0, 0.0
    for step in range(len(widths) - 1, -1, -1):
        along, across, turn = widths[step, 0], widths[step, 1], widths[step, 2]
        dx, dy = path[step + 1, X] - path[step, X], path[step + 1, Y] - path[step, Y]
        turned = path[step + 1, HEADING] - path[step, HEADING]
        pieces = 1 + int(max(abs(turned) / _LONGEST_TURN, (abs(dx) + abs(dy)) / _LONGEST_MOVE))
        row = math.ceil(min((turn + abs(turned) / (2 * pieces)) / TURN_STEP, len(extents) - 1))
        for piece in range(pieces):
            share = (piece + 0.5) / pieces
            heading = path[step, HEADING] + share * turned
            cos, sin = math.cos(heading), math.sin(heading)
            move_x, move_y = rotated(dx / (2 * pieces), dy / (2 * pieces), cos, -sin)
            for side in range(len(normals)):
                out_x, out_y = normals[side, 0], normals[side, 1]
                moved = abs(out_x * move_x + out_y * move_y)
                grown = abs(out_x) * along + abs(out_y) * across + moved + clearance
                limits[side] = extents[row, side] + grown
            place = placed(pose, path[step, X] + share * dx, path[step, Y] + share * dy, cos, sin)
            hit = _hit_within(snapshot, normals, limits, place)
            if hit >= 0:
                return HIT, snapshot[0][hit, 0], snapshot[0][hit, 1]
            if unseen[0] == CLEAR:
                unseen = _unseen_rim(
                    snapshot, shape, place, along + abs(move_x), across + abs(move_y), turn
                )
        if unseen[0] != CLEAR:
            break
    return unseen


@borrowing
def _least_distance(corners: Array, path: Array, x: float, y: float, enough: float) -> float:
    """How near the outline comes to (`x`, `y`) along a `path`; or any distance under `enough`."""
    least = np.inf
    for step in range(len(path) - 1, -1, -1):
        dx, dy = x - path[step, X], y - path[step, Y]
        ahead, left = rotated(dx, dy, path[step, COS], -path[step, SIN])
        least = min(least, outline_distance(corners, ahead, left))
        if least < enough:
            break
    return least


@kernel
def _room(snapshot: Snapshot, shape: Shape, pose: Place, stop: Array, margin: float) -> Array:
    """The hits near the robot, in its frame: (k, 3).

    The third value is how near the `stop` comes to each, or the `margin` if that is less.
    """
    points, starts = snapshot[:2]
    corners, _, extents, _ = shape
    reach = margin + CREEP_SPEED
    first, last = bucket_range(snapshot, 0, pose[0], extents[-1, 0] + reach)
    rows = bucket_range(snapshot, 1, pose[1], extents[-1, 0] + reach)
    near = np.empty((len(points), 3))
    count = 0
    for row in range(rows[0], rows[1]):
        for i in range(starts[row * BUCKETS + first], starts[row * BUCKETS + last]):
            x, y = rotated(points[i, 0] - pose[0], points[i, 1] - pose[1], pose[2], -pose[3])
            if outline_distance(corners, x, y) < reach:
                distance = _least_distance(corners, stop, x, y, -np.inf)
                near[count, 0], near[count, 1], near[count, 2] = x, y, min(distance, margin)
                count += 1
    return near[:count]


@kernel
def _is_slow(path: Array, radius: float) -> bool:
    """Whether no point of the outline moves fast or far along a `path`."""
    end = path[-1]
    moved = math.hypot(end[X], end[Y]) + radius * abs(end[HEADING])
    return moved <= 0.6 * CREEP_SPEED and path[:, SPEED].max() <= 1.5 * CREEP_SPEED


@kernel
def _creeps_clear(
    snapshot: Snapshot,
    shape: Shape,
    pose: Place,
    path: Array,
    stop: Array,
    room: Array,
    least: float,
) -> bool:
    """Whether a `path` comes no nearer to any hit than its `room`, nor enters unseen space.

    A straight one may pass along a wall: it may come as near to a hit as it is to what is alongside
    on that side, down to the `least`. One that is just like the `stop` is refused, as its true
    direction is not known.
    """
    dx, dy = path[-1, X] - stop[-1, X], path[-1, Y] - stop[-1, Y]
    swing = shape[2][-1, 0] * abs(path[-1, HEADING] - stop[-1, HEADING])
    length = math.hypot(dx, dy) + swing
    if length < 1e-4:
        return False
    walls = np.full(2, np.inf)  # how near what is alongside is, on the right and on the left
    for x, y, allowed in room[: len(room) * (swing < _STRAIGHT * length)]:
        if abs(_least_distance(shape[0], path[-1:], x, y, -np.inf) - allowed) < 0.2 * length:
            side = int(dx * y > dy * x)
            walls[side] = min(walls[side], max(allowed, least))
    for x, y, allowed in room:
        enough = min(allowed, walls[int(dx * y > dy * x)]) - _ROUNDING * length
        if _least_distance(shape[0], path, x, y, enough) < enough:
            return False
    end = path[-1]
    place = placed(pose, end[X], end[Y], end[COS], end[SIN])
    return _unseen_rim(snapshot, shape, place, 0.0, 0.0, 0.0)[0] == CLEAR


@kernel
def first_clear(
    snapshot: Snapshot,
    shape: Shape,
    pose: Place,
    tubes: tuple[Array, Array, Array],
    is_creep: Array,
    clearance: float,
) -> tuple[int, Finding]:
    """The first of n actions that passes, and how; or -1, and what the first of them meets.

    A creep also passes if its path, with no tube, brings the robot no nearer to anything.

    Args:
        snapshot: What is known.
        shape: The robot's outline.
        pose: Its place.
        tubes: Their paths (T + 1, 6, n + 1), half-widths (T, 3, n + 1) and steps (n + 1,), which
            are 0 if a tube is unbounded. The last is the stop's own.
        is_creep: (n + 1,). Whether each asks for no more than a creep.
        clearance: Metres to keep beyond the tube.
    """
    paths, widths, steps = tubes
    radius = shape[2][-1, 0]
    room = np.empty((0, 3))
    has_room = False
    first = UNBOUNDED, 0.0, 0.0
    for i in range(len(steps) - 1):
        if not steps[i]:
            continue
        path = paths[: steps[i] + 1, :, i]
        finding = _check_tube(snapshot, shape, pose, path, widths[: steps[i], :, i], clearance)
        if finding[0] == CLEAR:
            return i, finding
        if i == 0:
            first = finding
        if is_creep[i] and steps[-1] and _is_slow(path, radius):
            whole = max(steps[i], steps[-1]) + 1
            path, stop = paths[:whole, :, i], paths[:whole, :, -1]
            if not has_room:
                along, across, turn = widths[steps[i] - 1, :, i]
                margin = max(along, across) + radius * turn + clearance
                room = _room(snapshot, shape, pose, stop, margin)
                has_room = True
            if _creeps_clear(snapshot, shape, pose, path, stop, room, clearance / 2):
                return i, (CREEPS, finding[1], finding[2])
    return -1, first
