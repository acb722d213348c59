"""Insertions as an engineer would script them, with no model.

A script takes states (7, …), and each of its settings may be an array that broadcasts with them.
"""

from typing import Any, NamedTuple

import numpy as np

from capture_ros.robots.peg.parts import (
    FORCE,
    HOLE_DEPTH,
    PEG_RADIUS,
    PUSH_LIMIT,
    SEATED_HEIGHT,
    THETA,
    X,
    Z,
)


def _clipped(*pushes: Any) -> np.ndarray:
    return np.array(
        [np.clip(push, -most, most) for push, most in zip(pushes, PUSH_LIMIT, strict=True)]
    )


def untuned(state: np.ndarray) -> np.ndarray:
    """`clip(-2 * pose)`."""
    return _clipped(*(-2 * state[:3]))


class Slowed(NamedTuple):
    """Proportional control with a gain for each axis, damping, and a cap on the downward push."""

    gain: Any = 2.0
    down_gain: Any = 2.0
    turn_gain: Any = 2.0
    lead: Any = 0.05  # s of damping
    press: Any = 0.004  # m of target offset, and so force

    def __call__(self, state: np.ndarray) -> np.ndarray:
        """The target's offset."""
        x, z, theta = state[:3] + self.lead * state[3:6]
        down = np.minimum(self.down_gain * z, self.press)
        return _clipped(-self.gain * x, -down, -self.turn_gain * theta)


class Staged(NamedTuple):
    """Line up over the hole, dip the tilted tip in, straighten, press, and brake for the floor."""

    gain: Any = 4.0
    down_gain: Any = 1.2
    turn_gain: Any = 2.7
    lead: Any = 0.03  # s of damping
    down_lead: Any = 0.1
    aligned: Any = 0.002  # m from the axis at which to come down
    upright: Any = 0.1  # and rad from the tilt
    hover: Any = 0.001  # m over the mouth, until then
    tilt: Any = 0.04  # that puts the tip's lowest edge over the hole
    aside: Any = 0.0005  # m from the axis at which the whole tilt is wanted
    touch: Any = 0.001  # m of target offset, and so force, on the way down
    near: Any = 0.0001  # m over the mouth at which the tip rests on it
    hold: Any = 0.004  # the offset then
    entered: Any = 0.0004  # m of depth at which the tip is in
    ease: Any = 0.005  # the offset then
    press: Any = 0.012  # and once the peg is straight
    straight: Any = 0.018  # rad within which it goes from the one to the other
    rub: Any = 0.002  # the offset towards the wall, whose friction steadies the peg
    brake: Any = 3.5  # the gain towards the seat
    brake_lead: Any = 0.07
    land: Any = 0.0005  # the offset there

    def __call__(self, state: np.ndarray) -> np.ndarray:
        """The target's offset."""
        x, _, theta = state[:3] + self.lead * state[3:6]
        off_tilt = theta + self.tilt * np.clip(state[X] / self.aside, -1, 1)
        height = state[Z] - PEG_RADIUS * abs(state[THETA]) - HOLE_DEPTH
        is_lined_up = (abs(x) < self.aligned) & (abs(off_tilt) < self.upright)
        down = self.down_gain * (height + self.down_lead * state[4])
        down += np.where(is_lined_up, self.touch, -self.down_gain * self.hover)
        down = np.where(height < self.near, self.hold, down)
        approach = _clipped(-self.gain * x, -down, -self.turn_gain * off_tilt)

        straightness = np.maximum(1 - abs(state[THETA]) / self.straight, 0)
        left = state[Z] + self.brake_lead * state[4] - SEATED_HEIGHT
        down = np.minimum(self.ease + self.press * straightness, self.land + self.brake * left)
        descent = _clipped(self.rub - self.gain * x, -down, -self.turn_gain * theta)
        return np.where(state[Z] < HOLE_DEPTH - self.entered, descent, approach)


class Yielding(NamedTuple):
    """A `staged` script that backs off by `give` metres for each newton over `feel`."""

    staged: Staged = Staged()
    feel: Any = 5.0
    give: Any = 0.0005

    def __call__(self, state: np.ndarray) -> np.ndarray:
        """The target's offset."""
        x, z, theta = self.staged(state)
        return _clipped(x, z + self.give * np.maximum(state[FORCE] - self.feel, 0), theta)


# The best of each kind on the tuning seed. Tuning begins at the defaults above.
TUNED = {
    "slowed": Slowed(gain=3.57, down_gain=1.95, turn_gain=2.73, lead=0.0322, press=0.00438),
    "staged": Staged(
        gain=5.15,
        down_gain=1.69,
        turn_gain=1.64,
        lead=0.0265,
        down_lead=0.11,
        aligned=0.00132,
        upright=0.0778,
        hover=0.000864,
        tilt=0.0225,
        aside=0.00171,
        touch=0.000778,
        near=4.27e-05,
        hold=0.00505,
        entered=0.00022,
        ease=0.00361,
        press=0.0156,
        straight=0.0139,
        rub=0.00315,
        brake=5.14,
        brake_lead=0.0572,
        land=0.0015,
    ),
    "yielding": Yielding(
        staged=Staged(
            gain=5.29,
            down_gain=2.26,
            turn_gain=1.37,
            lead=0.0207,
            down_lead=0.0926,
            aligned=0.00158,
            upright=0.137,
            hover=0.00255,
            tilt=0.00916,
            aside=0.00123,
            touch=0.000795,
            near=9.75e-05,
            hold=0.00415,
            entered=0.000331,
            ease=0.00425,
            press=0.0291,
            straight=0.0245,
            rub=0.00283,
            brake=4.11,
            brake_lead=0.0574,
            land=0.00124,
        ),
        feel=4.31,
        give=0.000367,
    ),
}
