"""Markers for RViz."""

from collections.abc import Sequence
from functools import lru_cache

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from capture_ros.viz.shapes import CLEAR_ALL, Shape, as_markers


@lru_cache(maxsize=256)
def _colour(colour: tuple[float, ...]) -> ColorRGBA:
    """A marker has thousands of vertices, but few colours."""
    return ColorRGBA(**dict(zip("rgba", colour, strict=True)))


def markers(header: Header, shapes: Sequence[Shape]) -> MarkerArray:
    """`shapes` in the frame of `header`, which replace all that the last message showed."""
    drawn = [Marker(header=header, **CLEAR_ALL)]
    for shape in as_markers(shapes):
        marker = Marker(header=header, ns=shape.name, id=shape.number, type=shape.form)
        marker.color = _colour(shape.overall_colour)
        marker.colors = [_colour(colour) for colour in shape.vertex_colours]
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in shape.points]
        marker.scale.x, marker.scale.y, marker.scale.z = shape.scale
        marker.pose.orientation.w = 1.0
        drawn.append(marker)
    return MarkerArray(markers=drawn)
