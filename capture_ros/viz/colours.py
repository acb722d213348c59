"""The colours that every drawing shares."""

from capture_ros.viz.shapes import Colour

# The Okabe-Ito colours, which stay distinct under colour blindness.
_KINDS = [
    (0.0, 0.45, 0.70),
    (0.90, 0.62, 0.0),
    (0.80, 0.15, 0.55),
    (0.0, 0.62, 0.45),
    (0.84, 0.37, 0.0),
    (0.34, 0.71, 0.91),
    (0.60, 0.55, 0.10),
]
INK = (0.1, 0.1, 0.1, 1.0)
PLAN = (0.0, 0.55, 0.3, 1.0)
TRAIL = (0.35, 0.35, 0.35, 1.0)
WHITE = (1.0, 1.0, 1.0, 1.0)
GRID = (0.82, 0.82, 0.82, 1.0)
WALL = (0.62, 0.62, 0.64, 1.0)
SCAN = (40 / 255, 40 / 255, 40 / 255, 1.0)  # as the layouts in config/ have it
ASKED = (0.42, 0.2, 0.72, 0.8)  # a goal that was clicked, or a state that was asked about
GOOD, WARY, BAD = (0.0, 0.45, 0.25, 1.0), (0.75, 0.38, 0.0, 1.0), (0.78, 0.05, 0.05, 1.0)
LABEL_COLOURS = [_KINDS[3], _KINDS[4], (0.75, 0.75, 0.75)]  # RGB of Succ, Fail and Uncertain


def kind_colour(kind: int, opacity: float = 1.0) -> Colour:
    """The RGBA colour of a stratum's `kind`, with an `opacity` from 0 to 1. Seven kinds differ."""
    return (*_KINDS[kind % len(_KINDS)], opacity)


def label_colour(label: int) -> Colour:
    """The RGBA colour of a verifier's `label`."""
    return (*LABEL_COLOURS[label], 1.0)
