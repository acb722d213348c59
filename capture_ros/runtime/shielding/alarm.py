"""Whether the robot still moves as its log did, and how much wider its tubes must be if not."""

import math
from collections import deque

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
_POWER = 0.3
_REMEMBERED = 60.0  # seconds in motion for which a miss keeps the tubes wide
_SAFETY = 1.5
_MOVING = 0.01  # metres or radians in a window


class DriftWatch:
    """Scores each short window that the robot drives, as the calibration of its `stops` did.

    Attributes:
        alarm: Whether the windows miss too often.
        widening: The factor that the tubes need; 1 with no alarm.
    """

    def __init__(self, stops: StopCalibration, period: float) -> None:
        self._stops = stops
        self._models = variants(stops.model)
        self._period = period
        self._steps = watched_steps(period)
        self._scores = stops.scores.of(len(stops.speeds))
        self._ratios: deque[float] = deque(maxlen=math.ceil(_REMEMBERED / period))
        self._evidence = 0.0
        self._scored = -math.inf
        self.alarm = False
        self.widening = 1.0

    def update(self, motion: Motion) -> None:
        """Score the window that ends at the latest sample of `motion`, at most once a period."""
        samples = motion.samples
        end = samples[-1, 0]
        start = end - self._steps * self._period
        if abs(end - self._scored) < 0.9 * self._period or start < samples[0, 0]:
            return
        self._scored = end
        stops = self._stops
        model = self._models, stops.steering, stops.weights
        score = _score(*model, samples, motion.commands, start, self._period, self._steps)
        if score < 0 or not len(self._scores):
            return
        scores = self._scores
        p_value = 1 - scores.searchsorted(score) / (len(scores) + 1)
        self.last = score, p_value
        bet = math.log(_POWER) + (_POWER - 1) * math.log(p_value)
        self._evidence = min(max(self._evidence + bet / stops.inflation[-1], 0), 2 * _EVIDENCE)
        self._ratios.append(score / scores[int(0.99 * len(scores))])
        self.alarm = self._evidence > _EVIDENCE or (self.alarm and max(self._ratios) > 1)
        self.widening = _SAFETY * max(max(self._ratios), 1) if self.alarm else 1.0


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
    times = start + period * np.arange(steps + 1)
    origin = pose_at(samples, start)
    cos, sin = math.cos(origin[2]), math.sin(origin[2])
    poses = np.empty((steps, 3, 1), np.float32)
    for step in range(steps):
        dx, dy, turned = pose_at(samples, times[step + 1]) - origin
        poses[step, 0, 0], poses[step, 1, 0] = rotated(dx, dy, cos, -sin)
        poses[step, 2, 0] = turned
    state = state_at(models[0], steering, samples, commands, start, period)
    actions, issued = in_force(commands, start - models[0, base.DEAD_TIME], 0, 1)
    paths = roll_variants(models, steering, state, actions, issued, times)
    if max(np.abs(poses).max(), np.abs(paths[0, :, :3]).max()) < _MOVING:
        return -1.0
    return (np.abs(path_errors(paths[0], poses)) / half_widths(weights, width_terms(paths))).max()
