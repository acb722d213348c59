"""A robot's outline, from the polygon that a costmap publishes."""

from itertools import islice
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.bag_files import Bag
from capture_ros.files.fields import frame_name
from capture_ros.files.samples import nanoseconds
from capture_ros.tasks.from_bag.topics import Topic, kind_of, shared_namespace

_MOST_POLYGONS = 200


def published_footprint(bag: Bag, pose: Topic) -> list[list[float]]:
    """The corners, in metres in the frame of the robot at `pose`, if `bag` has its footprint."""
    names = [
        name
        for name in bag.counts
        if "footprint" in name and kind_of(bag, name) in ("Polygon", "PolygonStamped")
    ]
    for name in sorted(names, key=lambda name: -shared_namespace(name, pose.name)):
        polygons = [_corners(one, pose) for _, one in islice(bag.messages(name), _MOST_POLYGONS)]
        polygons = [corners for corners in polygons if len(corners) >= 3]
        if polygons:
            # The pose and the polygon are seldom of just the same instant.
            alike = [corners for corners in polygons if len(corners) == len(polygons[0])]
            return (np.median(alike, axis=0).round(3) + 0.0).tolist()
    return []


def _corners(message: Any, pose: Topic) -> Array:
    """The corners (n, 2) in the robot's frame. There are none if its own frame is unknown."""
    points = getattr(message, "polygon", message).points
    corners = np.array([complex(point.x, point.y) for point in points])
    header = getattr(message, "header", None)
    if header and "base" not in header.frame_id:
        if frame_name(header.frame_id) != pose.frame:
            return np.empty((0, 2))
        stamp = nanoseconds(header.stamp) / 1e9
        nearest = np.abs(pose.stamps - stamp).argmin()
        x, y, heading = (pose.values[name][nearest] for name in ("x", "y", "heading"))
        corners = (corners - complex(x, y)) * np.exp(-1j * heading)
    corners = corners[np.isfinite(corners)]
    return np.column_stack([corners.real, corners.imag])
