"""The marble model's contact with walls, with a sample in each lane.

Few walls can touch a sample, and they differ from one sample to the next. So each step lists the
walls near any lane, and each substep packs every lane's own into slots.

A cloud is a `lane_table` (6, L) of L particles, with the rows X, VX, Y, VY, DX and DY. `walls`
(w, 6) come from `wall_table`. Units are metres and seconds, in the board's frame.
"""

import math

from capture_ros.arrays import Array, clamp, inlined, squared_norm
from capture_ros.lanes import Lanes, any_lane, broadcast, load, reduce_max, reduce_min, store, where
from capture_ros.robots.labyrinth.board import VX, VY, X, Y
from capture_ros.robots.labyrinth.walls import away_from_wall

DX, DY = range(4, 6)  # the displacement in this substep
LOOKAHEAD = 0.6  # ball radii, on each axis
TINY = 1e-12
FAR = 1e3
_Box = tuple[Lanes, Lanes, Lanes, Lanes]  # its centre's x and y, and its half width and height


@inlined
def _may_touch(box: _Box, walls: Array, wall: int, radius: float) -> Lanes:
    """The lanes in which a ball that is somewhere in the box may touch the wall."""
    x, y, half_width, half_height = box
    x -= walls[wall, 0]
    y -= walls[wall, 1]
    cos = walls[wall, 2]
    sin = walls[wall, 3]
    extent_along = half_width * abs(cos) + half_height * abs(sin) + walls[wall, 4]
    extent_across = half_width * abs(sin) + half_height * abs(cos) + walls[wall, 5]
    along = max(abs(x * cos + y * sin) - extent_along, 0)
    across = max(abs(y * cos - x * sin) - extent_across, 0)
    return squared_norm(along, across) < radius * radius


@inlined
def centred_box(left: Lanes, right: Lanes, bottom: Lanes, top: Lanes) -> _Box:
    """The centre and half sides of the box from `left` to `right`, and `bottom` to `top`."""
    return (left + right) * 0.5, (bottom + top) * 0.5, (right - left) * 0.5, (top - bottom) * 0.5


@inlined
def list_walls(cloud: Array, walls: Array, reach: float, period: float, nearby: Array) -> int:
    """Find the `walls` that any particle of `cloud` may touch within `period`.

    `reach` is the ball's radius, plus how far acceleration alone could take it.

    Returns:
        How many there are. Their indices are written to `nearby` (w,).
    """
    left = bottom = broadcast(FAR)
    right = top = -left
    squared_speed = broadcast(0)
    for p in range(cloud.shape[1]):
        x = load(cloud, (X, p))
        y = load(cloud, (Y, p))
        left = min(left, x)
        right = max(right, x)
        bottom = min(bottom, y)
        top = max(top, y)
        squared_speed = max(squared_speed, squared_norm(load(cloud, (VX, p)), load(cloud, (VY, p))))
    box = centred_box(left, right, bottom, top)
    radius = math.sqrt(squared_speed) * period + reach
    # One box around all the lanes rules out most walls with scalar tests.
    west = reduce_min(left - radius)
    east = reduce_max(right + radius)
    south = reduce_min(bottom - radius)
    north = reduce_max(top + radius)
    count = 0
    for wall in range(len(walls)):
        x = walls[wall, 0]
        y = walls[wall, 1]
        half_width = abs(walls[wall, 2]) * walls[wall, 4] + walls[wall, 5]
        half_height = abs(walls[wall, 3]) * walls[wall, 4] + walls[wall, 5]
        overlaps_x = (x + half_width > west) & (x - half_width < east)
        overlaps_y = (y + half_height > south) & (y - half_height < north)
        if overlaps_x & overlaps_y:
            nearby[count] = wall
            count += any_lane(_may_touch(box, walls, wall, radius))
    return count


@inlined
def fill_slots(
    box: _Box, walls: Array, nearby: Array, count: int, radius: float, slots: Array
) -> int:
    """Copy into `slots` (w, 6) the `walls` that a ball of `radius` in each lane's `box` may touch.

    Only the first `count` of `nearby` are tried.

    Returns:
        How many slots are used, by the lane that needs the most.
    """
    used_by_lane = broadcast(0)
    used = 0
    for index in range(count):
        wall = nearby[index]
        touches = _may_touch(box, walls, wall, radius)
        if not any_lane(touches):
            continue
        destination = where(touches, used_by_lane, -1)
        if any_lane(destination == used):
            for column in range(6):  # a point far away, for the lanes that have no more walls
                store(slots, (used, column), broadcast(FAR if column == 0 else column == 2))
            used += 1
        for slot in range(used):
            here = destination == slot
            for column in range(6):
                current = load(slots, (slot, column))
                store(slots, (slot, column), where(here, walls[wall, column], current))
        used_by_lane = where(touches, used_by_lane + 1, used_by_lane)
    return used


@inlined
def _away(x: Lanes, y: Lanes, slots: Array, slot: int) -> tuple[Lanes, Lanes]:
    return away_from_wall(
        x - load(slots, (slot, 0)),
        y - load(slots, (slot, 1)),
        load(slots, (slot, 2)),
        load(slots, (slot, 3)),
        load(slots, (slot, 4)),
        load(slots, (slot, 5)),
    )


@inlined
def find_contacts(cloud: Array, slots: Array, used: int, radius: float, contacts: Array) -> None:
    """Find the two nearest walls to each ball of `radius` in `cloud`, among the `used` `slots`.

    They are the nearest to where each particle is heading, so a ball that rolls along one wall
    does not trip on the flush end of another. It looks less than a radius ahead, so no speed can
    carry it through. `contacts` (6, L) gets each wall's normal and gap, the nearer wall's first.
    """
    lookahead = LOOKAHEAD * radius
    for p in range(cloud.shape[1]):
        dx = clamp(load(cloud, (DX, p)), lookahead)
        dy = clamp(load(cloud, (DY, p)), lookahead)
        x = load(cloud, (X, p)) + dx
        y = load(cloud, (Y, p)) + dy
        # The vectors from the nearest wall so far (a), the second (b) and a candidate (c).
        ax, ay = _away(x, y, slots, 0)
        bx = broadcast(FAR)
        by = broadcast(0)
        for slot in range(1, used):
            cx, cy = _away(x, y, slots, slot)
            square = squared_norm(cx, cy)
            is_first = square < squared_norm(ax, ay)
            is_second = square < squared_norm(bx, by)
            bx = where(is_first, ax, where(is_second, cx, bx))
            by = where(is_first, ay, where(is_second, cy, by))
            ax = where(is_first, cx, ax)
            ay = where(is_first, cy, ay)
        for rank in range(min(used, 2)):
            distance = math.sqrt(squared_norm(ax, ay))
            inverse = 1 / (distance + TINY)
            store(contacts, (3 * rank, p), ax * inverse)
            store(contacts, (3 * rank + 1, p), ay * inverse)
            store(contacts, (3 * rank + 2, p), distance - radius - (dx * ax + dy * ay) * inverse)
            ax = bx
            ay = by


@inlined
def bounce(cloud: Array, contacts: Array, rank: int, restitution: float, friction: float) -> None:
    """Reflect the part of each displacement in `cloud` that would enter a wall in `contacts`.

    `rank` is 0 for each particle's nearest wall, and 1 for its second. Its velocity gets an
    impulse, with these coefficients of `restitution` and Coulomb `friction`.
    """
    for p in range(cloud.shape[1]):
        nx = load(contacts, (3 * rank, p))
        ny = load(contacts, (3 * rank + 1, p))
        gap = load(contacts, (3 * rank + 2, p))
        vx = load(cloud, (VX, p))
        vy = load(cloud, (VY, p))
        dx = load(cloud, (DX, p))
        dy = load(cloud, (DY, p))
        inward = -(dx * nx + dy * ny)
        depth = max(inward - gap, 0)
        correction = depth + restitution * min(depth, max(inward, 0))
        normal_impulse = where(depth > 0, max(-(1 + restitution) * (vx * nx + vy * ny), 0), 0)
        friction_impulse = clamp(vy * nx - vx * ny, friction * normal_impulse)
        store(cloud, (DX, p), dx + correction * nx)
        store(cloud, (DY, p), dy + correction * ny)
        store(cloud, (VX, p), vx + normal_impulse * nx + friction_impulse * ny)
        store(cloud, (VY, p), vy + normal_impulse * ny - friction_impulse * nx)
