"""A verifier's slice as a square on RViz's floor, and states as dots on it."""

import textwrap
from collections.abc import Sequence

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa import Label
from capture_ros.roa.slices import Slice
from capture_ros.viz.colours import INK, TRAIL, WHITE, label_colour
from capture_ros.viz.grid import multiples, round_step
from capture_ros.viz.shapes import Colour, Drawing, Shape, Text, lift

SIDE = 4.0  # metres
_HALF = SIDE / 2
_TRIANGLES = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
_RULING = (0.1, 0.1, 0.1, 0.25)
_LETTERS = 0.14  # metres
_BEYOND = 0.03  # of the side; a state that is off the slice is drawn this far from its edge


def slice_shapes(plane: Slice, labels: Array, state: Sequence[str]) -> Drawing:
    """The `labels` (cells, cells) of a `plane`, with its two axes named and numbered.

    Above it are the values at which it holds the rest of the names in `state`.
    """
    drawing: Drawing = []
    for label in Label:
        cells = np.argwhere(np.equal(labels.T, label))
        corners = (cells[:, None] + _TRIANGLES).reshape(-1, 2)
        points = lift(SIDE * (corners / len(labels) - 0.5), 0)
        drawing.append(Shape(label.name.lower(), "triangles", points, label_colour(label)))
    for axis, (name, edges) in enumerate(zip(plane.names, plane.edges, strict=True)):
        order = [axis, 1 - axis, 2]
        gap = _LETTERS * (1 + 0.7 * axis)
        span = edges[-1] - edges[0]
        for value in multiples(round_step(span / 8), edges[0], edges[-1]):
            along = SIDE * (value - edges[0]) / span - _HALF
            ends = np.array([[along, -_HALF - 0.05, 0.01], [along, _HALF, 0.01]])
            place = np.array([along, -_HALF - gap, 0])
            drawing.append(Shape("axes", "lines", ends[:, order], _RULING, 0.008))
            drawing.append(Text("axes", f"{value:.6g}", place[order], INK, _LETTERS))
        place = np.array([-_HALF, _HALF + 0.2, 0] if axis else [0, -_HALF - 0.38, 0])
        drawing.append(Text("axes", name, place, INK, 1.4 * _LETTERS))
    held = dict(zip(state, plane.states[0, 0].tolist(), strict=True)) | plane.constants
    words = ", ".join(
        f"{name}={value:.3g}" for name, value in held.items() if name not in plane.names
    )
    for row, line in enumerate(textwrap.wrap(words and f"Held at {words}", 80, max_lines=2)):
        place = np.array([0, -_HALF - 0.58 - row * _LETTERS, 0])
        drawing.append(Text("held", line, place, TRAIL, 0.9 * _LETTERS))
    return drawing


def state_dots(plane: Slice, values: Array, colours: Sequence[Colour]) -> list[Shape]:
    """A ringed dot for each of `values` (n, 2) of the two states of a `plane`, in its `colours`."""
    lower, upper = np.array([edges[[0, -1]] for edges in plane.edges]).T
    places = SIDE * (((values - lower) / (upper - lower)).clip(-_BEYOND, 1 + _BEYOND) - 0.5)
    size = 0.16 if len(values) < 50 else 0.08
    corners = np.exp(2j * np.pi * np.arange(9) / 8)
    fan = np.column_stack([0 * corners[1:], corners[:-1], corners[1:]]).ravel()
    disc = size / 2 * np.column_stack([fan.real, fan.imag])

    def discs(chosen: Array, scale: float, height: float, colour: Colour) -> Shape:
        points = (chosen[:, None] + scale * disc).reshape(-1, 2)
        return Shape("states", "triangles", lift(points, height), colour)

    rims = [discs(places, 1.0, 0.02, INK), discs(places, 0.8, 0.025, WHITE)] * (len(values) < 50)
    return rims + [
        discs(places[[one == colour for one in colours]], 0.6, 0.03, colour)
        for colour in dict.fromkeys(colours)
    ]
