"""Painting shapes into pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from capture_ros.arrays import Array
from capture_ros.viz.shapes import Camera, Colour, Shape

_OVERSAMPLING = 2
_GAP = 6  # pixels between panels
_LINE_HEIGHT = 28  # pixels, of the caption and of the legend
_POINTS_EACH = {"triangles": 3, "lines": 2}


def paint(shapes: Sequence[Shape], camera: Camera, height: int, stroke: float) -> Image.Image:
    """Paint one panel, on white.

    Args:
        shapes: What to draw. Later ones cover earlier ones.
        camera: The part of the world to show, which also sets the panel's proportions.
        height: The panel's, in pixels.
        stroke: The width in metres of a line that comes out about a pixel wide.
    """
    zoom = _OVERSAMPLING * height / camera.height
    size = np.array([round(height * camera.width / camera.height), height]) * _OVERSAMPLING
    image = Image.new("RGB", tuple(size), "white")
    draw = ImageDraw.Draw(image, "RGBA")
    for _, form, points, colour, metres in shapes:
        pixels = (points[:, camera.axes] - camera.centre) * (zoom, -zoom) + size / 2
        width = metres * (zoom if form == "balls" else 1.4 * _OVERSAMPLING / stroke)
        primitives = pixels.reshape(-1, _POINTS_EACH.get(form, 1), 2)
        overlaps = (primitives.max(axis=1) > -width) & (primitives.min(axis=1) < size + width)
        visible = primitives[overlaps.all(axis=1)]
        rgba = _bytes(colour)
        if form == "lines":
            for ends in visible.reshape(-1, 4).tolist():
                draw.line(ends, rgba, max(1, round(width)))
        elif form != "triangles":
            for centre in visible[:, 0]:
                draw.ellipse([*(centre - width / 2), *(centre + width / 2)], rgba)
        elif len(visible):
            _fill(image, visible, rgba)
    return image.reduce(_OVERSAMPLING)


def arrange(panels: Sequence[Image.Image], caption: str, legend: dict[str, Colour]) -> Image.Image:
    """`panels` of one height side by side, over a `caption` and a `legend` of colours by label."""
    width = sum(panel.width + _GAP for panel in panels) - _GAP
    height = panels[0].height
    image = Image.new("RGB", (width, height + 2 * _LINE_HEIGHT), "white")
    left = 0
    for panel in panels:
        image.paste(panel, (left, 0))
        left += panel.width + _GAP

    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(14)
    x = 10.0
    y = height + _LINE_HEIGHT // 2 + 2
    draw.text((x, y), caption, "black", font, "lm")
    y += _LINE_HEIGHT - 4
    for label, colour in legend.items():
        draw.rectangle([x, y - 5, x + 10, y + 5], _bytes(colour)[:3])
        draw.text((x + 15, y), label, "black", font, "lm")
        x += 30 + draw.textlength(label, font)
    return image


def _bytes(colour: Colour) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in colour)


def _fill(image: Image.Image, triangles: Array, rgba: tuple[int, ...]) -> None:
    """Fill through a mask, so that translucent triangles show no seams."""
    top_left = np.maximum(triangles.min(axis=(0, 1)), 0).astype(int)
    bottom_right = np.minimum(triangles.max(axis=(0, 1)) + 1, image.size).astype(int)
    mask = Image.new("L", tuple(np.maximum(bottom_right - top_left, 1)))
    draw = ImageDraw.Draw(mask)
    for triangle in (triangles - top_left).reshape(-1, 6).tolist():
        draw.polygon(triangle, rgba[3])
    image.paste(rgba[:3], tuple(top_left), mask)
