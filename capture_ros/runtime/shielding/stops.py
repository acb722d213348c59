"""The tubes of "this action, then stop"."""

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.stopping import base
from capture_ros.regions.stopping.calibration import Reach, StopCalibration
from capture_ros.regions.stopping.widths import (
    half_widths,
    roll_variants,
    steps_to_rest,
    straight_stops,
    variants,
    width_terms,
)
from capture_ros.runtime.shielding.motion import in_force

Tubes = tuple[Array, Array, Array]
"""Paths (T + 1, 6, n), half-widths (T, 3, n), and the steps (n,) to rest; 0 if unbounded."""

_OVERSHOOT = 1.1  # of the speed limit, for the noise in a measured speed


class StopTubes:
    """Makes the tubes of a base with these `stops`, within their `reach`, for this `period`.

    With a `margin` in metres, that is every tube's half-width, in place of the calibrated one.
    """

    def __init__(
        self, stops: StopCalibration, reach: Reach, period: float, margin: float | None
    ) -> None:
        count = len(reach.thresholds)
        self._levels = np.array([stops.speeds[:count], stops.steps[:count], reach.thresholds])
        self._levels[0] = np.minimum(self._levels[0], reach.speed)
        self._levels[0, -1:] = _OVERSHOOT * reach.speed + 0.02
        self._models = variants(stops.model)
        self._steering = stops.steering
        self._period = period
        self._times = period * np.arange(stops.steps[:count].max(initial=0) + 1)
        self._fitted = stops.weights
        if margin is not None:
            self._fitted = np.zeros_like(stops.weights)
            self._fitted[:2, 0] = margin
            self._levels[2] = 1
        self.widen(1.0)

    def widen(self, factor: float) -> None:
        """Multiply by `factor` the part of each width that grows with the motion."""
        self._weights = self._fitted.copy()
        self._weights[:, 1:] *= factor

    def side_margins(self, radius: float) -> Array:
        """Evenly rising speeds, and how far a straight stop from each may stray to a side: (2, L).

        That is for a point at this `radius` from the robot's origin.
        """
        speeds = np.linspace(0, self._levels[0, -1] / _OVERSHOOT, 9)
        paths = straight_stops(self._models, self._steering, speeds, self._times)
        thresholds = np.interp(speeds, self._levels[0], self._levels[2])
        _, across, turn = thresholds * half_widths(self._weights, width_terms(paths))[-1]
        return np.array([speeds, across + radius * turn])

    def __call__(
        self, state: Array, measured: float, commands: Array, now: float, candidates: Array
    ) -> Tubes:
        """The tubes from a `state` (6, 1) at the time `measured`, under the `commands` in flight.

        Each of the `candidates` (n, m) is sent `now`, and the stop a period later.
        """
        model = self._models, self._steering, self._weights, self._levels
        times = measured + self._times
        return _stop_tubes(*model, state, times, commands, now, self._period, candidates)


@kernel
def _stop_tubes(
    models: Array,
    steering: int,
    weights: Array,
    levels: Array,
    state: Array,
    times: Array,
    commands: Array,
    now: float,
    period: float,
    candidates: Array,
) -> Tubes:
    count = len(candidates)
    actions, issued = in_force(commands, times[0] - models[0, base.DEAD_TIME], 2, count)
    issued[-2], issued[-1] = now, now + period
    states = np.empty((6, count), np.float32)
    for i in range(count):
        for axis in range(candidates.shape[1]):
            actions[-2, axis, i] = candidates[i, axis]
        for axis in range(6):
            states[axis, i] = state[axis, 0]
    paths = roll_variants(models, steering, states, actions, issued, times)
    widths = half_widths(weights, width_terms(paths))
    steps = steps_to_rest(paths[0], period)
    # Until the action has begun to act, a robot at rest shows nothing of it.
    least = int((now - times[0] + models[0, base.DEAD_TIME]) / period) + 1
    for i in range(count):
        steps[i] = max(steps[i], least)
        fastest = paths[0, :, base.SPEED, i].max()
        level = 0
        while level < levels.shape[1] and not (
            fastest <= levels[0, level] and steps[i] < levels[1, level]
        ):
            level += 1
        if level == levels.shape[1] or not widths[-1, :, i].sum() < np.inf:
            steps[i] = 0
            continue
        for axis in range(3):  # a worse base still moves once this one is at rest
            widths[steps[i] - 1, axis, i] = widths[int(levels[1, level]) - 1, axis, i]
            for step in range(steps[i]):
                widths[step, axis, i] *= levels[2, level]
    return paths[0], widths, steps
