"""Regions magnified to fill a box, as they are often far smaller than the robot."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.viz.grid import round_step
from capture_ros.viz.shapes import Shape, planar

_STEADY_FOR = 8  # drawings, before it zooms in
_STROKE = 0.003  # on the screen


class CloseUp:
    """Shows regions over a `scene`, with two of the world's `axes` to the right and up.

    It holds the points (n, 3) that `focus` gives for each of their shapes.

    Attributes:
        regions: The shapes to show.
    """

    def __init__(
        self, scene: Sequence[Shape], axes: tuple[int, int], focus: Callable[[Shape], Array]
    ) -> None:
        self.regions: list[Shape] = []
        self._focus = focus
        self._axes = [*axes]
        self._widths: deque[float] = deque(maxlen=_STEADY_FOR)
        self._scene = [(shape, self._outline(shape)) for shape in scene if len(shape.points)]

    def _outline(self, shape: Shape) -> shapely.Geometry:
        points = shape.points[:, self._axes]
        if shape.form == "triangles":
            faces = shapely.polygons(points.reshape(-1, 3, 2))
            return shapely.union_all(faces[shapely.area(faces) > 0])
        if shape.form == "lines":
            return shapely.multilinestrings(points.reshape(-1, 2, 2))
        dots = shapely.multipoints(points)
        return dots.buffer(shape.size / 2) if shape.form == "balls" else dots

    def _aim(self, box: Array) -> tuple[Array, float]:
        """The centre (2,) and the width to show, in a `box` of this width and height."""
        points = np.concatenate([self._focus(shape)[:, self._axes] for shape in self.regions])
        self._widths.append(1.1 * box[0] * float((np.ptp(points, axis=0) / box).max()))
        return (points.min(axis=0) + points.max(axis=0)) / 2, round_step(max(self._widths) or 1.0)

    def within(self, lower: Array, upper: Array) -> tuple[list[Shape], float]:
        """Shapes with planar points from `lower` to `upper` (2,), and how wide that really is."""
        if not self.regions:
            return [], 0.0
        box = upper - lower
        centre, width = self._aim(box)
        zoom = box[0] / width
        corner = centre - box / zoom / 2
        window = shapely.box(*corner, *(corner + box / zoom))
        shapes = []
        for shape, outline in (*self._scene, *((one, self._outline(one)) for one in self.regions)):
            if not (part := outline.intersection(window)).is_empty:
                flat = planar(shape.name, part, 0, shape.colour, _STROKE)
                shapes.append(flat._replace(points=lower + zoom * (flat.points[:, :2] - corner)))
        return shapes, width
