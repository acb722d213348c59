"""Regions of planar spaces as areas, lines and points to draw."""

import contourpy
import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.regions.region import Region

_GRID = 40


def spaced_steps(steps: int, count: int) -> Array:
    """At most `count` evenly spaced steps ahead, from 1 to `steps`."""
    return np.unique(np.linspace(1, steps, count).round().astype(int))


def region_shapes(region: Region, view: tuple[Array, Array]) -> dict[str, shapely.Geometry] | None:
    """The part of a region in each kind of stratum.

    Areas and lines are traced on a grid, so use `Region.contains` for membership.

    Args:
        region: A prediction region.
        view: The lower and upper corners (2,) of the box to draw, in the configuration's units.

    Returns:
        The parts that are not empty, by their kind's name; or None if the space is not planar.
    """
    strata = region.space.shapes(*view)
    if strata is None:
        return None
    shapes = {}
    for kind, (name, stratum) in enumerate(zip(region.space.kinds, strata, strict=True)):
        lower, upper = np.clip(region.reach(kind), *view)
        if stratum.is_empty:
            continue
        if shapely.get_dimensions(stratum) == 0:
            points = shapely.get_coordinates(stratum)
            shape = shapely.MultiPoint(points[region.contains(points)])
        elif (lower >= upper).any():
            continue
        else:
            shape = shapely.clip_by_rect(stratum, *(lower - 1e-9), *(upper + 1e-9))
            if not shape.is_empty and np.isfinite(region.thresholds[kind]):
                sublevel_set = _sublevel_set(region, kind, lower, upper)
                shape = shapely.make_valid(shape).intersection(sublevel_set)
        if not shape.is_empty:
            shapes[name] = shape
    return shapes


def _sublevel_set(region: Region, kind: int, lower: Array, upper: Array) -> shapely.Geometry:
    """Where the score is within this kind's threshold, in the box from `lower` to `upper`."""
    x, y = np.meshgrid(*np.linspace(lower, upper, _GRID).T)
    scores = region.scores(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    tracer = contourpy.contour_generator(x, y, scores, fill_type="OuterOffset")
    filled = tracer.filled(-1.0, float(region.thresholds[kind]))
    rings = [np.split(points, offsets[1:-1]) for points, offsets in zip(*filled, strict=True)]
    polygons = [shapely.Polygon(outer, holes) for outer, *holes in rings]
    return shapely.make_valid(shapely.MultiPolygon(polygons))
