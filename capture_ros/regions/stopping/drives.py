"""Windows of a log, as the base's model takes them."""

import math
from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array, single
from capture_ros.files.logs import Log
from capture_ros.regions.pose import turned
from capture_ros.regions.spec import RegionSpec
from capture_ros.regions.stopping.base import estimate_state
from capture_ros.regions.stopping.odometry import SPANS, Odometry, mean_velocities, split_states

MEMORY = 1.5  # seconds of earlier commands that the wheels' state is found from


class DriveLog:
    """A `log` of n rows, of a base with this `spec`.

    Attributes:
        period: In seconds.
        poses: (n, 3). Headings do not wrap.
        others: (n, s). The other states, in the robot's frame.
        stop: (m,). The action that stops it.
        actions: (n, m). Relative to that.
        earlier: (n,). How many rows of its run come before each.
        velocities: (3, n). By the poses on either side; zero at a run's ends.
    """

    def __init__(self, spec: RegionSpec, log: Log) -> None:
        self.period = spec.period
        self.poses, self.others = split_states(log.states.astype(float), *Odometry.of(spec))
        self.poses[:, 2] = np.unwrap(self.poses[:, 2])
        self.stop = np.array([spec.stop_values[name] for name in spec.action])
        self.actions = log.actions - self.stop
        self.earlier = np.arange(len(log.runs)) - np.searchsorted(log.runs, log.runs)
        around = mean_velocities(self.poses[:-2], self.poses[2:], 2 * self.period)
        self.velocities = np.pad(around * (self.earlier[2:] >= 2), ((0, 0), (1, 1)))

    def past(self, rows: Array, periods: Array | int) -> Array:
        """The rows that are so many `periods` before `rows`, or else the first of their runs."""
        return rows - np.minimum(periods, self.earlier[rows])

    def drives(self, rows: Array, steps: int, gauges: Array) -> "Drives":
        """The windows of so many `steps` from `rows`. `gauges` (3, s) read the other states.

        Past the end of its run, a window means nothing.
        """
        memory = math.ceil(MEMORY / self.period)
        before = self.past(rows, np.arange(memory, 0, -1)[:, None])
        after = np.minimum(rows + np.arange(steps + 1)[:, None], len(self.poses) - 1)
        actions = self.actions[np.vstack([before, after[:-1]])]
        starts = self.poses[rows]
        shown = [
            mean_velocities(self.poses[rows - span], starts, span * self.period) for span in SPANS
        ]
        x, y, heading = (self.poses[after[1:]] - starts).transpose(2, 0, 1)
        return Drives(
            single(np.array([gauges @ self.others[rows].T, *shown])),
            single(actions.swapaxes(1, 2)),
            self.period * np.arange(-memory, steps),
            self.period * np.arange(steps + 1),
            single(np.stack([*turned(x, y, -starts[:, 2]), heading], axis=1)),
        )


@dataclass(frozen=True, eq=False)
class Drives:
    """n windows of T steps, which start at time 0.

    Attributes:
        readings: (3, 3, n), as `estimate_state` takes them.
        actions: (A, m, n). Those before the start, and then the window's.
        issued: (A,). Their times.
        times: (T + 1,).
        poses: (T, 3, n). The logged ones, in the frame of the start.
    """

    readings: Array
    actions: Array
    issued: Array
    times: Array
    poses: Array

    def states(self, model: Array, steering: int) -> Array:
        """The starting states (6, n) of a base with this `model` and `steering`."""
        return estimate_state(model, steering, self.readings, self.actions, self.issued, 0.0)
