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
# The columns of a contact. The last two each begin a Jacobian by x, z and theta.
GAP = 0
KIND = 1
NORMAL = 2
TANGENT = 5
_ANNULUS = HOLE_RADIUS**2 - PEG_RADIUS**2


@kernel
def _store(
    row: Array, gap: float, kind: int, nx: float, nz: float, dx: float, dz: float, side: float
) -> None:
    """A contact at (dx, dz) from the tip with normal (nx, nz), mirrored back if `side` is -1."""
    row[GAP] = gap
    row[KIND] = kind
    row[NORMAL] = side * nx
    row[NORMAL + 1] = nz
    row[NORMAL + 2] = side * (nx * dz - nz * dx)
    row[TANGENT] = side * nz
    row[TANGENT + 1] = -nx
    row[TANGENT + 2] = side * (nz * dz + nx * dx)


@kernel
def find_contacts(x: float, z: float, theta: float, out: Array) -> None:
    """Fill `out` (3, 8) with the three contacts of a peg at the pose (`x`, `z`, `theta`).

    Each has its gap in metres, its kind, and the Jacobians of the gap and of the sliding. Gaps are
    exact at contact, and lower estimates around edges.
    """
    side = 1.0 if theta >= 0 else -1.0
    x *= side
    sin = abs(np.sin(theta))
    cos = np.cos(theta)
    height = z - HOLE_DEPTH
    # The lowest point of the tip, from its centre.
    low_x = PEG_RADIUS * cos
    low_z = -PEG_RADIUS * sin

    # Points of the tip's edge are named by `along`, from -PEG_RADIUS (highest) to PEG_RADIUS
    # (lowest). Left of `wall`, the part of the edge below some `along` overhangs the hole.
    along = max(-PEG_RADIUS, -np.sqrt(_ANNULUS) * cos / max(sin, 1e-9))
    wall = -np.sqrt(_ANNULUS + along * along) - along * cos
    _store(out[0], x - wall, TIP_ON_WALL, 1.0, 0.0, along * cos, -along * sin, side)
    left = min(x, wall)
    root = np.sqrt(max(left * left - sin * sin * _ANNULUS, 1e-18))
    along = max(along, (_ANNULUS - left * left) / (left * cos - root))
    if along >= PEG_RADIUS:
        kind = TIP_ON_TOP
        along = PEG_RADIUS
        slope = 0.0
    else:
        kind = TIP_ON_RIM
        slope = -sin * (left + along * cos) / root
    nz = 1 / np.sqrt(1 + slope * slope)
    gap = (height - along * sin + slope * (x - left)) * nz
    if gap > out[0, GAP]:
        _store(out[0], gap, kind, slope * nz, nz, along * cos, -along * sin, side)

    gap = (HOLE_RADIUS - x) * cos + height * sin - PEG_RADIUS
    if gap > height + low_z:
        _store(out[1], gap, SIDE_ON_RIM, -cos, sin, HOLE_RADIUS - x, -height, side)
    else:
        _store(out[1], height + low_z, TIP_ON_TOP, 0.0, 1.0, low_x, low_z, side)

    _store(out[2], z + low_z, SEATED, 0.0, 1.0, low_x, low_z, side)
