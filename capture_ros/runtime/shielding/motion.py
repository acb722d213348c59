"""A base's recent odometry and commands, and the state that they imply."""

import math

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.pose import turned
from capture_ros.regions.spec import RegionSpec
from capture_ros.regions.stopping import base
from capture_ros.regions.stopping.calibration import StopCalibration
from capture_ros.regions.stopping.drives import MEMORY
from capture_ros.regions.stopping.odometry import SPANS, Odometry, mean_velocities, split_states
from capture_ros.world.outline import rotated

_KEPT = 4.0  # seconds


def in_fixed_frame(path: Array, start: Array) -> Array:
    """The poses (T, 3) along a `path` (T, 6) of the base's model, from the pose `start`."""
    x, y, heading = path[:, :3].astype(float).T
    origin = *start[:2], math.remainder(start[2], math.tau)
    return np.column_stack([*turned(x, y, start[2]), heading]) + origin


class _Series:
    """The rows of the last few seconds. Each has its time, and then `size` values."""

    def __init__(self, size: int) -> None:
        self._buffer = np.empty((256, 1 + size))
        self.rows = self._buffer[:0]

    def add(self, time: float, values: Array) -> None:
        """Append `values`, in place of any rows that are no earlier than `time`."""
        count = len(self.rows)
        while count and self._buffer[count - 1, 0] >= time:
            count -= 1
        if count == len(self._buffer):
            recent = self.rows[_last_before(self.rows, time - _KEPT) :]
            count = len(recent)
            self._buffer = np.pad(recent, ((0, count + 256), (0, 0)))
        self._buffer[count, 0] = time
        self._buffer[count, 1:] = values
        self.rows = self._buffer[: count + 1]


class Motion:
    """What one run of a base with this `spec` and these `stops` has measured and been told."""

    def __init__(self, spec: RegionSpec, stops: StopCalibration) -> None:
        self._period = spec.period
        self._odometry = Odometry.of(spec)[:]
        self._stops = stops
        self._samples = _Series(6)
        self._commands = _Series(len(spec.action))

    @property
    def samples(self) -> Array:
        """(k, 7). Each one's time, its pose with a heading that does not wrap, and its velocity."""
        return self._samples.rows

    @property
    def commands(self) -> Array:
        """(k, 1 + m). When each was sent, and the action relative to the stop."""
        return self._commands.rows

    def observe(self, time: float, state: Array) -> None:
        """Take the `state` (d,) that was measured at `time`."""
        self._samples.add(time, _sample(state, self._odometry, self._stops.gauges, self.samples))

    def forget_odometry(self) -> None:
        """Keep only the latest sample."""
        self._samples.rows[0] = self.samples[-1]
        self._samples.rows = self.samples[:1]

    def command(self, time: float, action: Array) -> None:
        """Take the `action` (m,), relative to the stop, that was sent at `time`."""
        self._commands.add(time, action)

    def assume_steady(self, time: float) -> None:
        """Take the base to have been told, until `time`, to move just as it does."""
        velocity = _readings(self.samples, self.samples[-1, 0], self._period)
        velocity = velocity[1 if self._stops.needs_poses else 0, :, 0].astype(float)
        if self._stops.steering == base.BY_ANGLE:
            velocity[2] *= velocity[0] / (velocity[0] ** 2 + 0.01)
        action = np.linalg.lstsq(self._stops.gains, velocity, rcond=1e-3)[0]
        self._commands.add(-np.inf, action)
        self.commands[0, 0] = time - _KEPT

    def pose_at(self, time: float) -> Array:
        """The pose (3,) at `time`. Outside the samples, the nearest one's velocity holds."""
        return pose_at(self.samples, time)

    def state_at(self, time: float) -> Array:
        """The model's state (6, 1) at `time`."""
        stops = self._stops
        return state_at(
            stops.model, stops.steering, self.samples, self.commands, time, self._period
        )


@kernel
def _sample(
    state: Array, odometry: tuple[Array, Array, Array], gauges: Array, past: Array
) -> Array:
    poses, others = split_states(state.reshape(1, -1), *odometry)
    sample = np.zeros(6)
    sample[0], sample[1], sample[2] = poses[0]
    if len(past):
        sample[2] -= math.tau * np.rint((sample[2] - past[-1, 3]) / math.tau)
    for axis, index in np.ndindex(gauges.shape):
        sample[3 + axis] += gauges[axis, index] * others[0, index]
    return sample


@kernel
def _last_before(rows: Array, time: float) -> int:
    """The last of the `rows` whose time is before `time`, or else the first. It is a recent one."""
    row = len(rows) - 1
    while row and rows[row, 0] >= time:
        row -= 1
    return row


@kernel
def _interpolated(samples: Array, time: float) -> Array:
    row = _last_before(samples, time)
    sample = samples[row].copy()
    if sample[0] < time and row + 1 < len(samples):
        share = (time - sample[0]) / (samples[row + 1, 0] - sample[0])
        for index in range(len(sample)):
            sample[index] += share * (samples[row + 1, index] - sample[index])
    return sample


@kernel
def pose_at(samples: Array, time: float) -> Array:
    """The pose (3,) at `time`, by a `Motion`'s `samples`."""
    known, x, y, heading, ahead, left, turn = _interpolated(samples, time)
    seconds = time - known
    middle = heading + turn * seconds / 2
    dx, dy = rotated(ahead * seconds, left * seconds, math.cos(middle), math.sin(middle))
    return np.array([x + dx, y + dy, heading + turn * seconds])


@kernel
def _readings(samples: Array, time: float, period: float) -> Array:
    """The velocities (3, 3, 1) that `estimate_state` takes."""
    readings = np.empty((3, 3, 1), np.float32)
    now = _interpolated(samples, time)
    for index, span in enumerate(SPANS):
        seconds = min(span * period, max(time - samples[0, 0], period))
        before = pose_at(samples, time - seconds)
        shown = mean_velocities(before.reshape(1, 3), now[1:4].reshape(1, 3), seconds)
        for axis in range(3):
            readings[0, axis, 0] = now[4 + axis]
            readings[index + 1, axis, 0] = shown[axis, 0]
    return readings


@kernel
def in_force(commands: Array, since: float, extra: int, samples: int) -> tuple[Array, Array]:
    """The `commands` from the one that held at the time `since`, as `base.roll` takes them.

    Returns:
        The actions (A + `extra`, m, `samples`), whose last rows are the stop; and their times.
    """
    recent = commands[_last_before(commands, since) :]
    actions = np.zeros((len(recent) + extra, commands.shape[1] - 1, samples), np.float32)
    issued = np.empty(len(actions))
    for row, command in enumerate(recent):
        issued[row] = max(command[0], since)
        for axis, i in np.ndindex(actions.shape[1:]):
            actions[row, axis, i] = command[1 + axis]
    return actions, issued


@kernel
def state_at(
    model: Array, steering: int, samples: Array, commands: Array, time: float, period: float
) -> Array:
    """The state (6, 1) of this `model` and `steering` at `time`.

    It is found from a `Motion`'s `samples` and `commands`, and its `period`.
    """
    actions, issued = in_force(commands, time - MEMORY, 0, 1)
    readings = _readings(samples, time, period)
    return base.estimate_state(model, steering, readings, actions, issued, time)
