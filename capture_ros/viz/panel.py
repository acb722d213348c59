"""The panel beside the scene in RViz: a title, the status, a legend and a close-up."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.viz.close_up import CloseUp
from capture_ros.viz.colours import GRID, INK, TRAIL, WHITE
from capture_ros.viz.shapes import Colour, Drawing, Form, Shape, Text
from capture_ros.viz.stage import PANEL_WIDTH, SCENE_WIDTH, Stage

_RIGHT = -SCENE_WIDTH / 2
_LEFT = _RIGHT - PANEL_WIDTH + 0.01
_WIDTH = PANEL_WIDTH - 0.03
_TEXT = 0.027  # the height of a line's letters
_ROW = 0.031
_COLUMNS = 43  # characters to a line
_STATUS_ROWS = 8  # always, so that the legend stays where it is
_CLOSE_UP_TOP, _BOTTOM = -0.235, -0.48
_LETTERS = 9  # the layer of text, over all else


class Line(NamedTuple):
    """A sentence of the status: its `text` and `colour`."""

    text: str
    colour: Colour = INK


class Key(NamedTuple):
    """A row of the legend: a `label` for what is drawn in this `colour` and `form`."""

    label: str
    colour: Colour
    form: Form = "triangles"


def keys_of(shapes: Iterable[Shape], labels: Mapping[str, str]) -> list[Key]:
    """A key for each name among `shapes` that has one of the `labels`; or for all, with none."""
    keys: dict[str, Key] = {}
    for shape in shapes:
        if shape.name in labels or not labels:
            label = labels.get(shape.name, shape.name.replace("_", " "))
            keys.setdefault(label, Key(label, shape.colour, shape.form))
    return [*keys.values()]


class Panel:
    """A panel that is written from the top down, in front of a `stage`.

    It begins with its `title`, and a sentence `about` what is shown.

    Attributes:
        drawing: All that has been written, in metres from the stage's centre.
    """

    def __init__(self, stage: Stage, title: str, about: str) -> None:
        self._stage = stage
        self._y = 0.46
        self.drawing: Drawing = []
        self._box("panel", _LEFT - 0.06, -0.55, _RIGHT, 0.55, WHITE, 0)
        self._shape("panel", "lines", [_RIGHT, -0.55, _RIGHT, 0.55], GRID, 0.003)
        self._write("title", title, INK, height=1.4 * _TEXT)
        self._y -= _ROW / 3
        for row in textwrap.wrap(about, _COLUMNS):
            self._write("title", row, TRAIL)
        self._rule()

    def status(self, lines: Sequence[Line]) -> None:
        """Write as much of these `lines` as there is room for."""
        rows = [(row, one.colour) for one in lines for row in textwrap.wrap(one.text, _COLUMNS)]
        if len(rows) > _STATUS_ROWS:
            rows[_STATUS_ROWS - 1 :] = [("...", TRAIL)]
        end = self._y - _STATUS_ROWS * _ROW
        for row, colour in rows:
            self._write("status", row, colour)
        self._y = end
        self._rule()

    def legend(self, keys: Sequence[Key], has_close_up: bool) -> None:
        """Write the `keys`, smaller if need be, and leave room if it `has_close_up`."""
        room = self._y - (_CLOSE_UP_TOP + _ROW / 2 if has_close_up else _BOTTOM)
        row = min(_ROW, room / max(len(keys), 1))
        for label, colour, form in keys:
            y = self._y
            if form == "triangles":
                self._box("legend", _LEFT, y - row / 3, _LEFT + 0.03, y + row / 3, colour, 1)
            elif form == "lines":
                self._shape("legend", form, [_LEFT, y, _LEFT + 0.03, y], colour, 0.005)
            else:
                size = row * (0.6 if form == "balls" else 0.3)
                self._shape("legend", form, [_LEFT + 0.015, y], colour, size, _LETTERS)
            self._write("legend", label[:_COLUMNS], INK, 0.045, row * _TEXT / _ROW)
            self._y = y - row

    def close_up(self, close_up: CloseUp) -> None:
        """Draw a `close_up` at the bottom, if it has anything to show."""
        right, top = _LEFT + _WIDTH, _CLOSE_UP_TOP - _ROW / 2
        shapes, metres = close_up.within(np.array([_LEFT, _BOTTOM]), np.array([right, top]))
        if not shapes:
            return
        self._y = _CLOSE_UP_TOP
        self._write("close_up", f"Close-up of the regions, {metres:.3g} across", TRAIL)
        for index, shape in enumerate(shapes):
            layer = 1 + (_LETTERS - 2) * index / len(shapes)
            self._shape("close_up", shape.form, shape.points, shape.colour, shape.size, layer)
        corners = np.array([[_LEFT, _BOTTOM], [right, _BOTTOM], [right, top], [_LEFT, top]])
        self._shape("close_up", "lines", corners[[0, 1, 1, 2, 2, 3, 3, 0]], TRAIL, 0.002, _LETTERS)

    def _write(
        self, name: str, text: str, colour: Colour, indent: float = 0, height: float = _TEXT
    ) -> None:
        stage = self._stage
        (middle,) = stage.in_front([_LEFT + indent + _WIDTH, self._y], _LETTERS)
        sizes = stage.metres(height, _LETTERS), stage.metres(2 * _WIDTH, _LETTERS)
        self.drawing.append(Text(name, text, middle, colour, *sizes))
        self._y -= _ROW

    def _rule(self) -> None:
        y = self._y + _ROW / 4
        self._shape("panel", "lines", [_LEFT, y, _LEFT + _WIDTH, y], GRID, 0.002)
        self._y -= 0.6 * _ROW

    def _shape(
        self, name: str, form: Form, at: ArrayLike, colour: Colour, size: float, layer: float = 1
    ) -> None:
        stage = self._stage
        self.drawing.append(
            Shape(name, form, stage.in_front(at, layer), colour, stage.metres(size, layer))
        )

    def _box(
        self, name: str, left: float, low: float, right: float, high: float, colour: Colour, at: int
    ) -> None:
        corners = np.array([[left, low], [right, low], [right, high], [left, high]])
        self._shape(name, "triangles", corners[[0, 1, 2, 0, 2, 3]], colour, 0, at)
