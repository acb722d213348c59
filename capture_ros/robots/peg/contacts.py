"""The gaps between a round peg and a round hole, when the peg's axis lies in the plane y = 0.

There are three: on the side that the peg leans from, on the side that it leans to, and to the
floor. A flat slot would get the first wrong. As the tip dips in, its edge meets the rim at two
points out of the plane, and those hold the peg up and slope towards the centre.
"""

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.robots.peg.parts import HOLE_DEPTH, HOLE_RADIUS, PEG_RADIUS

KINDS = ("free", "tip_on_top", "tip_on_rim", "tip_on_wall", "side_on_rim", "two_point", "seated")
FREE, TIP_ON_TOP, TIP_ON_RIM, TIP_ON_WALL, SIDE_ON_RIM, TWO_POINT, SEATED = range(len(KINDS))
GAP, KIND, NORMAL, TANGENT = 0, 1, 2, 5  # columns; the last two start rates by x, z and theta
_RING = HOLE_RADIUS**2 - PEG_RADIUS**2


@kernel
def _store(
    row: Array, gap: float, kind: int, nx: float, nz: float, dx: float, dz: float, side: float
) -> None:
    """A contact at (dx, dz) from the tip with normal (nx, nz), mirrored back if `side` is -1."""
    row[GAP], row[KIND] = gap, kind
    row[NORMAL], row[NORMAL + 1], row[NORMAL + 2] = side * nx, nz, side * (nx * dz - nz * dx)
    row[TANGENT], row[TANGENT + 1], row[TANGENT + 2] = side * nz, -nx, side * (nz * dz + nx * dx)


@kernel
def find_contacts(x: float, z: float, theta: float, out: Array) -> None:
    """Fill `out` (3, 8) with each gap, its kind, and how it and the sliding change with the pose.

    Gaps are exact at contact, and lower estimates around edges.
    """
    side = 1.0 if theta >= 0 else -1.0
    x, sin, cos, radius = side * x, abs(np.sin(theta)), np.cos(theta), PEG_RADIUS
    low_x, low_z, height = radius * cos, -radius * sin, z - HOLE_DEPTH

    # Points of the tip's edge are named by `along`, from -radius (highest) to radius (lowest).
    # Left of `wall`, the part of the edge below some `along` overhangs the hole.
    along = max(-radius, -np.sqrt(_RING) * cos / max(sin, 1e-9))
    wall = -np.sqrt(_RING + along * along) - along * cos
    _store(out[0], x - wall, TIP_ON_WALL, 1.0, 0.0, along * cos, -along * sin, side)
    left = min(x, wall)
    root = np.sqrt(max(left * left - sin * sin * _RING, 1e-18))
    along = max(along, (_RING - left * left) / (left * cos - root))
    if along >= radius:
        kind, along, slope = TIP_ON_TOP, radius, 0.0
    else:
        kind, slope = TIP_ON_RIM, -sin * (left + along * cos) / root
    nz = 1 / np.sqrt(1 + slope * slope)
    gap = (height - along * sin + slope * (x - left)) * nz
    if gap > out[0, GAP]:
        _store(out[0], gap, kind, slope * nz, nz, along * cos, -along * sin, side)

    gap = (HOLE_RADIUS - x) * cos + height * sin - radius
    if gap > height + low_z:
        _store(out[1], gap, SIDE_ON_RIM, -cos, sin, HOLE_RADIUS - x, -height, side)
    else:
        _store(out[1], height + low_z, TIP_ON_TOP, 0.0, 1.0, low_x, low_z, side)

    _store(out[2], z + low_z, SEATED, 0.0, 1.0, low_x, low_z, side)
