"""A footprint, in the form that the check of a stop takes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.world.outline import convex_outline

TURN_STEP = 0.005  # radians between the rows of the table of extents
_RIM_SPACING = 0.07  # metres
_MOST_RIM_POINTS = 64

Shape = tuple[Array, Array, Array, Array]
"""The corners (k, 2), normals (e, 2), extents (rows, e) and rim (r, 4) of a convex outline.

Row i of the extents has how far the outline reaches along each normal, if its heading may be off by
i turn steps either way. The rim has points on the outline, each with its outward direction.
"""


def shape_of(footprint: ArrayLike) -> Shape:
    """The shape of the convex hull of a `footprint` (k, 2)."""
    corners = convex_outline(footprint)
    starts = corners @ [1, 1j]
    edges = np.roll(starts, -1) - starts
    outward = -1j * edges / np.abs(edges)
    compass = np.exp(0.25j * np.pi * np.array([0, 4, 2, 6, 1, 3, 5, 7]))  # the axes come first
    is_new = np.abs(outward[:, None] - compass).min(axis=1) > 1e-6
    normals = np.append(compass, outward[is_new])
    turns = np.arange(0, np.pi + TURN_STEP, TURN_STEP)[:, None, None]
    apart = np.abs(np.angle(starts / normals[:, None]))
    extents = (np.abs(starts) * np.cos((apart - turns).clip(min=0))).max(axis=2)
    spacing = max(_RIM_SPACING, np.abs(edges).sum() / _MOST_RIM_POINTS)
    rim = []
    for start, edge, before, normal in zip(
        starts, edges, np.roll(outward, 1), outward, strict=True
    ):
        count = math.ceil(abs(edge) / spacing)
        rim.append((start, (before + normal) / abs(before + normal)))
        rim += [(start + edge * index / count, normal) for index in range(1, count)]
    return corners, normals.view(float).reshape(-1, 2), extents, np.array(rim).view(float)
