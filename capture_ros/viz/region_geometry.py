"""Regions of planar spaces as areas, lines and points to draw."""

import contourpy
import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.regions.region import Region

_GRID = 40


def region_shapes(region: Region, view: tuple[Array, Array]) -> dict[str, shapely.Geometry] | None:
    """The part of a region in each kind of stratum, within the box `view`; None unless planar.

    Areas and lines are traced on a grid, so use `Region.contains` for membership.
    """
    strata = region.space.shapes(*view)
    if strata is None:
        return None
    shapes = {}
    for kind, (name, stratum) in enumerate(zip(region.space.kinds, strata, strict=True)):
        lower, upper = region.reach(kind)
        lower, upper = np.maximum(lower, view[0]), np.minimum(upper, view[1])
        if stratum.is_empty:
            continue
        if shapely.get_dimensions(stratum) == 0:
            points = shapely.get_coordinates(stratum)
            part = shapely.MultiPoint(points[region.contains(points)])
        elif (lower >= upper).any():
            continue
        else:
            part = shapely.clip_by_rect(stratum, *(lower - 1e-9), *(upper + 1e-9))
            if not part.is_empty and np.isfinite(region.thresholds[kind]):
                within = _within_threshold(region, kind, lower, upper)
                part = shapely.make_valid(part).intersection(within)
        if not part.is_empty:
            shapes[name] = part
    return shapes


def _within_threshold(region: Region, kind: int, lower: Array, upper: Array) -> shapely.Geometry:
    x, y = np.meshgrid(*np.linspace(lower, upper, _GRID).T)
    scores = region.scores(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    tracer = contourpy.contour_generator(x, y, scores, fill_type="OuterOffset")
    filled = tracer.filled(-1.0, float(region.thresholds[kind]))
    rings = [np.split(points, offsets[1:-1]) for points, offsets in zip(*filled, strict=True)]
    polygons = [shapely.Polygon(outer, holes) for outer, *holes in rings]
    return shapely.make_valid(shapely.MultiPolygon(polygons))
