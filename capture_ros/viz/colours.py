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
PLAN, TRAIL = (0.0, 0.55, 0.3, 1.0), (0.35, 0.35, 0.35, 1.0)


def kind_colour(kind: int, opacity: float = 1.0) -> Colour:
    """The colour of a kind of stratum."""
    return (*_KINDS[kind % len(_KINDS)], opacity)
