"""The marble model's contact with walls, with a sample in each lane.

Few walls can touch a sample, and they differ from one sample to the next. So each step lists the
walls near any lane, and each substep packs every lane's own into slots.
"""

import math

from capture_ros.arrays import Array, inlined
from capture_ros.lanes import Lanes, any_lane, broadcast, load, reduce_max, reduce_min, store, where
from capture_ros.robots.labyrinth.board import VX, VY, X, Y
from capture_ros.robots.labyrinth.walls import away_from_wall

DX, DY = 4, 5  # a cloud's rows after those of the state: the motion in this substep
LOOKAHEAD = 0.6  # radii on each axis
TINY, FAR = 1e-12, 1e3
_Box = tuple[Lanes, Lanes, Lanes, Lanes]  # its centre's x and y, and its half width and height


@inlined
def _reaches(box: _Box, walls: Array, wall: int, radius: float) -> Lanes:
    """Where a ball that is somewhere in the box may touch the wall."""
    x, y, wide, high = box[0] - walls[wall, 0], box[1] - walls[wall, 1], box[2], box[3]
    cos, sin = walls[wall, 2], walls[wall, 3]
    along = max(abs(x * cos + y * sin) - (wide * abs(cos) + high * abs(sin) + walls[wall, 4]), 0)
    across = max(abs(y * cos - x * sin) - (wide * abs(sin) + high * abs(cos) + walls[wall, 5]), 0)
    return along * along + across * across < radius * radius


@inlined
def box_around(left: Lanes, right: Lanes, bottom: Lanes, top: Lanes) -> _Box:
    """The box between these sides."""
    return (left + right) * 0.5, (bottom + top) * 0.5, (right - left) * 0.5, (top - bottom) * 0.5


@inlined
def list_walls(cloud: Array, walls: Array, reach: float, period: float, listed: Array) -> int:
    """Put in `listed` the walls that any particle can reach in a step, and return how many."""
    left = bottom = broadcast(FAR)
    right, top, speed = -left, -bottom, broadcast(0)
    for p in range(cloud.shape[1]):
        x, y = load(cloud, (X, p)), load(cloud, (Y, p))
        vx, vy = load(cloud, (VX, p)), load(cloud, (VY, p))
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
        speed = max(speed, vx * vx + vy * vy)
    box, radius = box_around(left, right, bottom, top), math.sqrt(speed) * period + reach
    west, east = reduce_min(left - radius), reduce_max(right + radius)
    south, north = reduce_min(bottom - radius), reduce_max(top + radius)
    count = 0
    for wall in range(len(walls)):
        x, y, length, thickness = walls[wall, 0], walls[wall, 1], walls[wall, 4], walls[wall, 5]
        wide = abs(walls[wall, 2]) * length + thickness
        high = abs(walls[wall, 3]) * length + thickness
        if (x + wide > west) & (x - wide < east) & (y + high > south) & (y - high < north):
            listed[count] = wall
            count += any_lane(_reaches(box, walls, wall, radius))
    return count


@inlined
def fill_slots(
    box: _Box, walls: Array, listed: Array, count: int, radius: float, slots: Array
) -> int:
    """Fill `slots` (w, 6) with the walls that each lane may touch; return the most for any."""
    taken, used = broadcast(0), 0
    for index in range(count):
        wall = listed[index]
        near = _reaches(box, walls, wall, radius)
        if not any_lane(near):
            continue
        place = where(near, taken, -1)
        if any_lane(place == used):
            for column in range(6):  # a point far away, for the lanes that have no more walls
                store(slots, (used, column), broadcast(FAR if column == 0 else column == 2))
            used += 1
        for slot in range(used):
            here = place == slot
            for column in range(6):
                held = load(slots, (slot, column))
                store(slots, (slot, column), where(here, walls[wall, column], held))
        taken = where(near, taken + 1, taken)
    return used


@inlined
def _away(x: Lanes, y: Lanes, slots: Array, slot: int) -> tuple[Lanes, Lanes]:
    x, y = x - load(slots, (slot, 0)), y - load(slots, (slot, 1))
    cos, sin = load(slots, (slot, 2)), load(slots, (slot, 3))
    return away_from_wall(x, y, cos, sin, load(slots, (slot, 4)), load(slots, (slot, 5)))


@inlined
def find_contacts(cloud: Array, slots: Array, used: int, radius: float, contacts: Array) -> None:
    """Fill `contacts` (2 * 3, L) with the normals of the two nearest walls, and the room to them.

    They are the nearest to where each particle is heading, so a ball that rolls along one wall
    does not trip on the flush end of another. It looks less than a radius ahead, so no speed can
    carry it through.
    """
    sight = LOOKAHEAD * radius
    for p in range(cloud.shape[1]):
        dx = min(max(load(cloud, (DX, p)), -sight), sight)
        dy = min(max(load(cloud, (DY, p)), -sight), sight)
        x, y = load(cloud, (X, p)) + dx, load(cloud, (Y, p)) + dy
        (ax, ay), bx, by = _away(x, y, slots, 0), broadcast(FAR), broadcast(0)
        for slot in range(1, used):
            cx, cy = _away(x, y, slots, slot)
            square = cx * cx + cy * cy
            first, second = square < ax * ax + ay * ay, square < bx * bx + by * by
            bx = where(first, ax, where(second, cx, bx))
            by = where(first, ay, where(second, cy, by))
            ax, ay = where(first, cx, ax), where(first, cy, ay)
        for rank in range(min(used, 2)):
            distance = math.sqrt(ax * ax + ay * ay)
            inverse = 1 / (distance + TINY)
            store(contacts, (3 * rank, p), ax * inverse)
            store(contacts, (3 * rank + 1, p), ay * inverse)
            store(contacts, (3 * rank + 2, p), distance - radius - (dx * ax + dy * ay) * inverse)
            ax, ay = bx, by


@inlined
def bounce(cloud: Array, contacts: Array, rank: int, restitution: float, friction: float) -> None:
    """Turn back the part of each particle's next motion that would enter its wall of this rank."""
    for p in range(cloud.shape[1]):
        nx, ny = load(contacts, (3 * rank, p)), load(contacts, (3 * rank + 1, p))
        vx, vy = load(cloud, (VX, p)), load(cloud, (VY, p))
        dx, dy = load(cloud, (DX, p)), load(cloud, (DY, p))
        inward = -(dx * nx + dy * ny)
        depth = max(inward - load(contacts, (3 * rank + 2, p)), 0)
        push = depth + restitution * min(depth, max(inward, 0))
        kick = where(depth > 0, max(-(1 + restitution) * (vx * nx + vy * ny), 0), 0)
        grip = min(max(vy * nx - vx * ny, -friction * kick), friction * kick)
        store(cloud, (DX, p), dx + push * nx)
        store(cloud, (DY, p), dy + push * ny)
        store(cloud, (VX, p), vx + kick * nx + grip * ny)
        store(cloud, (VY, p), vy + kick * ny - grip * nx)
