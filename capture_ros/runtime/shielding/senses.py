"""A shield's input: it is checked for age and for jumps, and put on one clock and in one frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.regions.spec import RegionSpec
from capture_ros.regions.stopping.calibration import StopCalibration
from capture_ros.runtime.robot import STALE_PERIODS
from capture_ros.runtime.shielding.motion import Motion
from capture_ros.world import Scan
from capture_ros.world.outline import Place
from capture_ros.world.surroundings import Snapshot, Surroundings

_JUMP = 0.25, 0.5  # metres and radians beyond what any speed explains


class Moment(NamedTuple):
    """What is known at one step. Times count from the run's start.

    Attributes:
        time: Now.
        measured: When the latest state was measured.
        pose: (3,). The robot's then.
        place: The same, with its heading's cosine and sine.
        state: (6, 1). The model's state then.
        snapshot: The surroundings.
    """

    time: float
    measured: float
    pose: Array
    place: Place
    state: Array
    snapshot: Snapshot


class Senses:
    """Follows the odometry, the commands and the scans of one run.

    Args:
        spec: The base's signals.
        stops: Its calibration.
        surroundings: Where its scans are kept.
        timeout: Seconds after which a scan or a state is stale.

    Attributes:
        now: What the last call of `take` that did not raise has found.
        jumps: How often the odometry has jumped, or the clock gone back.
    """

    now: Moment

    def __init__(
        self, spec: RegionSpec, stops: StopCalibration, surroundings: Surroundings, timeout: float
    ) -> None:
        self._spec = spec
        self._stops = stops
        self._timeout = timeout
        turn_rate = np.abs(stops.gains[2]) @ np.abs(stops.bounds).max(axis=0)
        self._fastest = 2 * stops.speeds[-1], 2 * turn_rate * max(stops.speeds[-1], 1)
        self.surroundings = surroundings
        self.jumps = 0
        self._restart()

    def _restart(self) -> None:
        self.motion = Motion(self._spec, self._stops)
        self.surroundings.forget()
        self._epoch = math.nan
        self._latest = -math.inf
        self._has_begun = False
        self._scanned: dict[str, float] = {}

    def _since_start(self, time: float) -> float:
        if math.isnan(self._epoch):
            self._epoch = time
        return time - self._epoch

    def commanded(self, time: float, action: Array) -> None:
        """Take the `action` (m,), relative to the stop, that was sent at `time`."""
        if math.isfinite(time):
            self.motion.command(self._since_start(time), action)

    def observe(self, measured: float, state: ArrayLike) -> None:
        """Take a `state` (d,) that was `measured` then. Raises InputError if either is invalid."""
        try:
            values = checked(np.ravel(state), self._spec.state, "the state")
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from error
        if not math.isfinite(measured):
            raise InputError(f"the state's time is {measured}; give seconds")
        motion = self.motion
        time = self._since_start(measured)
        if len(motion.samples) and time < motion.samples[-1, 0]:
            return
        motion.observe(time, values)
        if len(motion.samples) > 1:
            before, after = motion.samples[-2:, :4].tolist()
            seconds = after[0] - before[0]
            moves = math.dist(before[1:3], after[1:3]), abs(after[3] - before[3])
            if any(moves[i] > _JUMP[i] + seconds * self._fastest[i] for i in (0, 1)):
                self.surroundings.forget()
                self._scanned.clear()
                self.jumps += 1
                motion.forget_odometry()
            elif seconds > self._timeout:
                motion.forget_odometry()

    def take(
        self,
        time: float,
        state: ArrayLike,
        scans: Scan | Sequence[Scan] | None,
        measured: float | None,
    ) -> None:
        """Take a step's input, as `Shield.step` describes `time`, `state`, `scans` and `measured`.

        Raises:
            InputError: The robot may not move on it. The message says why.
        """
        if not math.isfinite(time):
            raise InputError(f"the time is {time}; give seconds")
        if time < self._latest:
            self._restart()
            self.jumps += 1
        self._latest = time
        measured = time if measured is None else measured
        self._require_fresh("the state", time - measured)
        self.observe(min(measured, time), state)
        now = self._since_start(time)
        motion = self.motion
        measured, x, y, heading = motion.samples[-1, :4].tolist()
        pose = np.array([x, y, heading])
        self.surroundings.move_to(pose)
        for scan in scans if isinstance(scans, Sequence) else [scans]:
            if scan is not None:
                self._add(scan, now, measured)
        for name, stamp in self._scanned.items():
            self._require_fresh(f"the scan {name}".strip(), now - stamp)
        if not (self._scanned or self.surroundings.map):
            raise InputError("no scan or map has come")
        if self._stops.needs_poses and measured - motion.samples[0, 0] < self._spec.period / 2:
            raise InputError("the speed is not known from one pose")
        if not self._has_begun or now - motion.commands[-1, 0] > STALE_PERIODS * self._spec.period:
            motion.assume_steady(now)  # another controller may have driven meanwhile
        self._has_begun = True
        place = x, y, math.cos(heading), math.sin(heading)
        snapshot = self.surroundings.snapshot()
        self.now = Moment(now, measured, pose, place, motion.state_at(measured), snapshot)

    def _add(self, scan: Scan, now: float, measured: float) -> None:
        if not isinstance(scan, Scan):
            raise InputError(f"the scan is a {type(scan).__name__}; give a Scan")
        stamp = measured if scan.stamp is None else scan.stamp / 1e9 - self._epoch
        if scan.stamp is not None and stamp <= self._scanned.get(scan.frame, -math.inf):
            return
        name = f"the scan {scan.frame}".strip()
        self._require_fresh(name, now - stamp)
        if not self.surroundings.add(scan, self.motion.pose_at(stamp)):
            raise InputError(f"{name} has no reading")
        self._scanned[scan.frame] = stamp

    def _require_fresh(self, name: str, age: float) -> None:
        if age < -self._spec.period:
            raise InputError(f"{name} is {-age:.3g} s in the future; put all on one clock")
        if not age <= self._timeout:
            raise InputError(f"{name} is stale: it is {age:.3g} s old")
