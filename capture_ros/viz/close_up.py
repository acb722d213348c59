"""Regions magnified to fill a box, as they are often far smaller than the robot."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.viz.grid import round_step
from capture_ros.viz.shapes import Shape, planar

_STEADY_FOR = 8  # drawings, before it zooms in
_SIZES = {"lines": 0.003, "dots": 0.008, "balls": 0.008, "triangles": 0.0}  # on the screen


class CloseUp:
    """Shows regions over the surfaces of a `scene`, with two of the world's `axes` right and up.

    Attributes:
        regions: The shapes to show.
    """

    def __init__(self, scene: Sequence[Shape], axes: tuple[int, int]) -> None:
        self.regions: list[Shape] = []
        self._axes = [*axes]
        self._widths: deque[float] = deque(maxlen=_STEADY_FOR)
        self._scene = []
        for shape in scene:
            if shape.form == "triangles" and len(shape.points):
                faces = shapely.polygons(shape.points[:, self._axes].reshape(-1, 3, 2))
                self._scene.append((shape, shapely.union_all(faces[shapely.area(faces) > 0])))

    def within(self, lower: Array, upper: Array) -> tuple[list[Shape], float]:
        """Shapes with planar points from `lower` to `upper` (2,), and how wide that really is."""
        flat = [shape._replace(points=shape.points[:, self._axes]) for shape in self.regions]
        if not flat:
            return [], 0.0
        points = np.concatenate([shape.points for shape in flat])
        box = upper - lower
        self._widths.append(1.1 * box[0] * float((np.ptp(points, axis=0) / box).max()))
        width = round_step(max(self._widths) or 1.0)
        zoom = box[0] / width
        corner = (points.min(axis=0) + points.max(axis=0) - box / zoom) / 2
        behind = []
        for shape, outline in self._scene:
            part = outline.intersection(shapely.box(*corner, *(corner + box / zoom)))
            if part.area:
                behind.append(
                    shape._replace(points=planar("", part, 0, shape.colour).points[:, :2])
                )
        return [
            shape._replace(points=lower + zoom * (shape.points - corner), size=_SIZES[shape.form])
            for shape in (*behind, *flat)
        ], width
