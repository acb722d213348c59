"""Costs that lead the peg to its seat.

Every touch has some risk of a hard impact, and a plan is too short to see what follows one. On
distance alone, the peg would hover over the mouth. These terms say what each stage is worth.
"""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.planning import CostTerm, Rollouts
from capture_ros.robots.peg.parts import HOLE_DEPTH, PEG_RADIUS, SEATED_HEIGHT, THETA, X, Z

_ENTERED = HOLE_DEPTH - 0.0015  # m; from this height down, the hole guides the peg
_ENTRY_LENGTH = 0.005  # m
_WEDGING_TILT = 0.06  # rad; with more, a tip that drops in wedges
_FUNNEL = 0.013  # m of height over `_ENTERED` to keep for each radian of such a tilt
_LANDING_LENGTH = 0.003  # m
_LEAN = 0.04  # rad
_OFF_AXIS = 0.0005  # m at which the whole lean is wanted
_MOUTH = HOLE_DEPTH - 0.0012, HOLE_DEPTH + 0.003  # m of height
_RESTING_GAP = 0.0001  # m
_RESTING_PUSH = 0.005  # m
_TOUCH_PUSH = 0.0008  # m
_CLOSING_GAIN = 1.7
_CLOSING_LEAD = 0.11  # s


def _particles(rollouts: Rollouts, axis: int) -> Array:
    return rollouts.forecast.particles[:, axis]


def _entry(rollouts: Rollouts) -> Array:
    """From 1 over the mouth to 0 inside it. Dipping in at a wedging tilt gains nothing."""
    height = _particles(rollouts, Z) - _ENTERED
    tilt = abs(_particles(rollouts, THETA))
    too_low = np.maximum(_FUNNEL * tilt - np.maximum(height, 0), 0) * (tilt > _WEDGING_TILT)
    return ((height + 2 * too_low) / _ENTRY_LENGTH).clip(0, 1).mean(axis=(0, 1))


def _landing(rollouts: Rollouts) -> Array:
    """From 1 over the seat to 0 in the middle of it."""
    height = _particles(rollouts, Z) - SEATED_HEIGHT / 2
    return (height / _LANDING_LENGTH).clip(0, 1).mean(axis=(0, 1))


def _centring(rollouts: Rollouts) -> Array:
    """The tip's distance from the hole's axis, in metres."""
    return abs(_particles(rollouts, X)).mean(axis=(0, 1))


def _lean(rollouts: Rollouts) -> Array:
    """Radians from the tilt that puts the tip's lowest edge over the hole, for the rim to guide."""
    wanted = -_LEAN * (_particles(rollouts, X) / _OFF_AXIS).clip(-1, 1)
    return abs(_particles(rollouts, THETA) - wanted).mean(axis=(0, 1))


def _pressing(rollouts: Rollouts) -> Array:
    """The square of the millimetres by which a push at the mouth is more than a light one.

    In the air, a light push is one that closes the gap slowly. The log has few such steps, and the
    bound on force is too hopeful of them.
    """
    forecast = rollouts.forecast
    _, height, tilt, _, speed, *_ = forecast.path[:-1].swapaxes(0, 1)
    gap = height - PEG_RADIUS * abs(tilt) - HOLE_DEPTH
    closing = _TOUCH_PUSH + _CLOSING_GAIN * (gap + _CLOSING_LEAD * speed)
    light = np.where(gap > _RESTING_GAP, closing, _RESTING_PUSH)
    excess = 1000 * np.maximum(-forecast.actions[:, Z] - light, 0)
    return (excess**2 * (_MOUTH[0] < height) * (height < _MOUTH[1])).mean(axis=0)


SEATING_TERMS: dict[str, CostTerm] = {
    "entry": _entry,
    "landing": _landing,
    "centring": _centring,
    "lean": _lean,
    "pressing": _pressing,
}
