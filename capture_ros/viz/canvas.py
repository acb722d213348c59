"""Painting shapes into pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from capture_ros.viz.shapes import Camera, Colour, Shape

_OVERSAMPLING = 2
_GAP, _FOOTER = 6, 28


def _bytes(colour: Colour) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colour)


def paint(shapes: Sequence[Shape], camera: Camera, height: int, stroke: float) -> Image.Image:
    """One panel, `height` pixels high, in which a line of width `stroke` is about a pixel wide."""
    zoom = _OVERSAMPLING * height / camera.height
    size = np.array([round(height * camera.width / camera.height), height]) * _OVERSAMPLING
    image = Image.new("RGB", tuple(size), "white")
    draw = ImageDraw.Draw(image, "RGBA")
    for shape in shapes:
        pixels = (shape.points[:, camera.axes] - camera.centre) * (zoom, -zoom) + size / 2
        width = shape.size * (zoom if shape.form == "balls" else 1.4 * _OVERSAMPLING / stroke)
        groups = pixels.reshape(-1, {"triangles": 3, "lines": 2}.get(shape.form, 1), 2)
        seen = ((groups.max(axis=1) > -width) & (groups.min(axis=1) < size + width)).all(axis=1)
        groups, colour = groups[seen], _bytes(shape.colour)
        if shape.form == "triangles" and len(groups):
            _fill(image, groups, colour)
        elif shape.form == "lines":
            for ends in groups.reshape(-1, 4).tolist():
                draw.line(ends, colour, max(1, round(width)))
        elif shape.form != "triangles":
            for centre in groups[:, 0]:
                draw.ellipse([*(centre - width / 2), *(centre + width / 2)], colour)
    return image.reduce(_OVERSAMPLING)


def _fill(image: Image.Image, triangles: np.ndarray, colour: tuple[int, ...]) -> None:
    """Fill through a mask, so that translucent triangles show no seams."""
    corner = np.maximum(triangles.min(axis=(0, 1)), 0).astype(int)
    far = np.minimum(triangles.max(axis=(0, 1)) + 1, image.size).astype(int)
    mask = Image.new("L", tuple(np.maximum(far - corner, 1)))
    draw = ImageDraw.Draw(mask)
    for triangle in (triangles - corner).reshape(-1, 6).tolist():
        draw.polygon(triangle, colour[3])
    image.paste(colour[:3], tuple(corner), mask)


def arrange(panels: Sequence[Image.Image], caption: str, legend: dict[str, Colour]) -> Image.Image:
    """Panels side by side, over a caption and a legend."""
    width = sum(panel.width + _GAP for panel in panels) - _GAP
    image, left = Image.new("RGB", (width, panels[0].height + 2 * _FOOTER), "white"), 0
    for panel in panels:
        image.paste(panel, (left, 0))
        left += panel.width + _GAP
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    row, place = panels[0].height + _FOOTER // 2 + 2, 10.0
    draw.text((place, row), caption, "black", font, "lm")
    row += _FOOTER - 4
    for label, colour in legend.items():
        draw.rectangle([place, row - 5, place + 10, row + 5], _bytes(colour)[:3])
        draw.text((place + 15, row), label, "black", font, "lm")
        place += 30 + draw.textlength(label, font)
    return image
