"""The approach rule of Nav2's collision monitor: slow down by the time to a collision."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.pose import turned
from capture_ros.robots.rover.rivals.kinematics import Kinematics
from capture_ros.runtime import Decision, Verdict
from capture_ros.tasks import Task
from capture_ros.world import Scan
from capture_ros.world.outline import convex_outline, rotated

_STEP = 0.1  # s
_SOURCE_TIMEOUT = 1.0  # s


class ApproachRule:
    """Holds the commanded twist, and scales it by the time to a collision over `horizon`.

    It knows nothing of the measured speed, delay, braking or slip. The defaults are Nav2's.

    Args:
        task: Gives the footprint and the actions.
        horizon: Nav2's `time_before_collision`, in seconds.
        min_points: How many of a scan's hits must be inside the footprint for a collision.
        padding: Metres by which the footprint's corners move out in x and y, as on a costmap.
        wheelbase: In metres, if the base is a car.
    """

    def __init__(
        self,
        task: Task,
        horizon: float = 1.2,
        min_points: int = 6,
        padding: float = 0.01,
        wheelbase: float | None = None,
    ) -> None:
        footprint = np.array(task.spec.footprint)
        self._outline = convex_outline(footprint + padding * np.sign(footprint))
        self._base = Kinematics(task, wheelbase)
        self._pose_axes = task.spec.axes(task.spec.pose)
        self._horizon = horizon
        self._min_points = min_points
        self._poses: deque[tuple[float, Array]] = deque(maxlen=100)

    def step(
        self,
        time: float,
        state: Array,
        wanted: Array,
        scan: Scan | Sequence[Scan] | None,
        measured: float | None = None,
    ) -> Decision:
        """What becomes of `wanted`. `time`, `state`, `scan` and `measured` are as for a shield."""
        self._poses.append((time if measured is None else measured, state[self._pose_axes]))
        scans = [scan] if isinstance(scan, Scan) else scan or []
        stamps = [time if one.stamp is None else one.stamp / 1e9 for one in scans]
        if not scans or time - min(stamps) > _SOURCE_TIMEOUT:
            return Decision(self._base.slowed(wanted, 0.0), Verdict.FAULT, "no fresh scan", None)
        xs, ys = np.hstack([*map(self._hits, scans, stamps)])
        twist = self._base.twist(wanted)
        seconds = _time_to_collision(self._outline, xs, ys, twist, self._horizon, self._min_points)
        if seconds >= self._horizon:
            return Decision(wanted, Verdict.PASSED, "", None)
        action = self._base.slowed(wanted, seconds / self._horizon)
        verdict = Verdict.CHANGED if seconds else Verdict.STOPPED
        return Decision(action, verdict, f"{seconds:.1f} s from a collision", None)

    def _hits(self, scan: Scan, stamp: float) -> Array:
        """The hits (2, k) in the robot's present frame, allowing for its motion since `stamp`."""
        is_hit = (scan.ranges >= 0) & (scan.ranges <= scan.range_max) & np.isfinite(scan.ranges)
        now = self._poses[-1][1]
        then = self._pose_at(stamp)
        dx, dy, turn = then - now
        x, y, yaw = scan.mount
        sensor = np.add(turned(dx, dy, -now[2]), turned(x, y, turn))
        angles = scan.angles[is_hit] + yaw + turn
        return sensor[:, None] + scan.ranges[is_hit] * np.array([np.cos(angles), np.sin(angles)])

    def _pose_at(self, time: float) -> Array:
        later, pose = self._poses[-1]
        for earlier, before in reversed(self._poses):
            if earlier <= time:
                move = pose - before
                move[2] = math.remainder(move[2], math.tau)
                return before + move * ((time - earlier) / (later - earlier) if time < later else 0)
            later, pose = earlier, before
        return pose


@kernel
def _time_to_collision(
    outline: Array,
    xs: Array,
    ys: Array,
    twist: tuple[float, float, float],
    horizon: float,
    min_points: int,
) -> float:
    """The time at the start of the first step that ends in a collision, or inf if none does."""
    x = y = heading = 0.0
    for step in range(int(horizon / _STEP + 1e-9) + 2):
        cos, sin = math.cos(heading), math.sin(heading)
        if _count_inside(outline, xs, ys, x, y, cos, sin) >= min_points:
            return max(step - 1, 0) * _STEP
        dx, dy = rotated(twist[0], twist[1], cos, sin)
        x += _STEP * dx
        y += _STEP * dy
        heading += _STEP * twist[2]
    return np.inf


@kernel
def _count_inside(
    outline: Array, xs: Array, ys: Array, x: float, y: float, cos: float, sin: float
) -> int:
    is_inside = np.ones(len(xs), np.bool_)
    for corner in range(len(outline)):
        start_x, start_y = rotated(outline[corner - 1, 0], outline[corner - 1, 1], cos, sin)
        end_x, end_y = rotated(outline[corner, 0], outline[corner, 1], cos, sin)
        for i in range(len(xs)):
            left = (end_x - start_x) * (ys[i] - y - start_y)
            is_inside[i] &= left > (end_y - start_y) * (xs[i] - x - start_x)
    return int(is_inside.sum())
