"""Markers for RViz."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from capture_ros.viz.shapes import CLEAR_ALL, MARKER_TYPES, Shape, Text, as_markers

_SPACE = 0.25  # its width, in heights of the letters
_FORMS = {number: form for form, number in MARKER_TYPES.items()}


@lru_cache(maxsize=256)
def _colour(colour: tuple[float, ...]) -> ColorRGBA:
    """A marker has thousands of vertices, but few colours."""
    return ColorRGBA(**dict(zip("rgba", colour, strict=True)))


def _text(header: Header, number: int, text: Text) -> Marker:
    marker = Marker(header=header, ns=f"{text.name}_text", id=number, type=Marker.TEXT_VIEW_FACING)
    # RViz's font has only ASCII, so accents are dropped, and other letters become question marks.
    letters = unicodedata.normalize("NFKD", text.text)
    plain = "".join(one for one in letters if one.isprintable() and not unicodedata.combining(one))
    marker.text = plain.encode("ascii", "replace").decode()
    space = _SPACE * text.height
    if text.width:  # RViz centres a block by its widest line, and begins each line at its left
        spaces = round(text.width / space)
        marker.text = f"\n{marker.text}\n" + " " * spaces
        space = text.width / spaces
    marker.scale.x, marker.scale.z = 2 * float(space), float(text.height)  # RViz halves a space
    position = marker.pose.position
    position.x, position.y, position.z = map(float, text.point)
    marker.color = _colour(tuple(map(float, text.colour)))
    return marker


def markers(header: Header, drawing: Sequence[Shape | Text]) -> MarkerArray:
    """A `drawing` in the frame of `header`, which replaces all that the last message showed."""
    texts = [one for one in drawing if isinstance(one, Text) and one.text.strip()]
    drawn = [Marker(header=header, **CLEAR_ALL)]
    for shape in as_markers(one for one in drawing if isinstance(one, Shape)):
        marker = Marker(header=header, ns=shape.name, id=shape.number, type=shape.form)
        marker.color = _colour(shape.overall_colour)
        marker.colors = [_colour(colour) for colour in shape.vertex_colours]
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in shape.points]
        marker.scale.x, marker.scale.y, marker.scale.z = shape.scale
        marker.pose.orientation.w = 1.0
        drawn.append(marker)
    drawn += [_text(header, number, text) for number, text in enumerate(texts)]
    return MarkerArray(markers=drawn)


def shapes(message: MarkerArray) -> list[Shape]:
    """The shapes in a `message` that `markers` made, each in one colour."""
    found = []
    for marker in message.markers:
        if marker.points and marker.type in _FORMS:
            points = np.array([(point.x, point.y, point.z) for point in marker.points])
            own = marker.color
            opacity = marker.colors[0].a if marker.colors else own.a
            colour = own.r, own.g, own.b, opacity
            found.append(Shape(marker.ns, _FORMS[marker.type], points, colour, marker.scale.x))
    return found
