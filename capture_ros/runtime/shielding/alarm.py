"""Whether the robot still moves as its log did, and how much wider its tubes must be if not."""

import math

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.stopping import base
from capture_ros.regions.stopping.calibration import StopCalibration, watched_steps
from capture_ros.regions.stopping.widths import (
    half_widths,
    path_errors,
    roll_variants,
    variants,
    width_terms,
)
from capture_ros.runtime.shielding.motion import Motion, in_force, pose_at, state_at
from capture_ros.world.outline import rotated

_EVIDENCE = math.log(1000)
_MOST_EVIDENCE = 1.5 * _EVIDENCE
_POWER = 0.3  # the bet is that a p-value is under u with probability u to this power
_HALF_LIFE = 10.0  # seconds, of a large miss
_REMEMBERED = 60.0  # seconds
_SAFETY = 1.5  # times what would have held the worst window
_MOVING = 0.01  # metres or radians in a window


class DriftWatch:
    """Scores each short window that the robot drives, as the calibration of its `stops` did.

    The alarm is a CUSUM of bets that the windows' conformal p-values are small. A window ends at
    each `period`.
    """

    def __init__(self, stops: StopCalibration, period: float) -> None:
        self._stops = stops
        self._models = variants(stops.model)
        self._period = period
        self._steps = watched_steps(period)
        self._scores = stops.scores.of(len(stops.speeds))
        self._ratio = 0.0  # the worst recent score, over the one that 1% exceed
        self._calm = math.inf  # seconds of driving since the evidence was strong
        self._evidence = 0.0
        self._scored = -math.inf

    def update(self, motion: Motion) -> None:
        """Score the window that ends at the latest sample of `motion`, at most once a period."""
        samples = motion.samples
        end = samples[-1, 0]
        start = end - self._steps * self._period
        if abs(end - self._scored) < 0.9 * self._period or start < samples[0, 0]:
            return
        self._scored = end
        self._ratio *= 0.5 ** (self._period / _HALF_LIFE)
        stops = self._stops
        model = self._models, stops.steering, stops.weights
        score = _score(*model, samples, motion.commands, start, self._period, self._steps)
        if score < 0 or not len(self._scores):
            return
        scores = self._scores
        p_value = 1 - scores.searchsorted(score) / (len(scores) + 1)
        bet = math.log(_POWER) + (_POWER - 1) * math.log(p_value)
        self._evidence = min(max(self._evidence + bet / stops.inflation[-1], 0), _MOST_EVIDENCE)
        self._calm = 0.0 if self._evidence > _EVIDENCE else self._calm + self._period
        self._ratio = max(self._ratio, score / scores[int(0.99 * len(scores))])

    @property
    def alarm(self) -> bool:
        """Whether the windows have missed too often, within the last minute of driving."""
        return self._calm < _REMEMBERED

    @property
    def widening(self) -> float:
        """The factor that the tubes need, in tenths. One miss raises it, as an alarm takes time."""
        return round(_SAFETY * max(self._ratio, 1), 1) if self.alarm or self._ratio > 1 else 1.0


@kernel
def _score(
    models: Array,
    steering: int,
    weights: Array,
    samples: Array,
    commands: Array,
    start: float,
    period: float,
    steps: int,
) -> float:
    """The score of the window of so many `steps` from `start`; -1 if the robot stood still."""
    times = np.empty(steps + 1)
    poses = np.empty((steps, 3, 1), np.float32)
    x, y, heading = pose_at(samples, start)
    times[0] = start
    for step in range(steps):
        times[step + 1] = start + period * (step + 1)
        pose = pose_at(samples, times[step + 1])
        moved = rotated(pose[0] - x, pose[1] - y, math.cos(heading), -math.sin(heading))
        poses[step, 0, 0], poses[step, 1, 0] = moved
        poses[step, 2, 0] = pose[2] - heading
    state = state_at(models[0], steering, samples, commands, start, period)
    actions, issued = in_force(commands, start - models[0, base.DEAD_TIME], 0, 1)
    paths = roll_variants(models, steering, state, actions, issued, times)
    errors = path_errors(paths[0], poses)
    widths = half_widths(weights, width_terms(paths))
    score = motion = 0.0
    for step in range(steps):
        for axis in range(3):
            score = max(score, abs(errors[step, axis, 0]) / widths[step, axis, 0])
            motion = max(motion, abs(poses[step, axis, 0]), abs(paths[0, step + 1, axis, 0]))
    return score if motion > _MOVING else -1.0
