"""The shield: it stands between any controller and a base, and keeps a stop possible."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.files.schema import Alpha, NonNegative, Positive, Schema
from capture_ros.regions import RegionPredictor, Tube
from capture_ros.regions.stopping.base import SPEED
from capture_ros.regions.stopping.calibration import ALPHA
from capture_ros.regions.stopping.fitting import require_stops
from capture_ros.runtime.shielding import check
from capture_ros.runtime.shielding.actions import Actions
from capture_ros.runtime.shielding.alarm import DriftWatch
from capture_ros.runtime.shielding.decision import Decision, Verdict
from capture_ros.runtime.shielding.motion import in_fixed_frame
from capture_ros.runtime.shielding.senses import Senses
from capture_ros.runtime.shielding.shape import shape_of
from capture_ros.runtime.shielding.stops import StopTubes, Tubes
from capture_ros.tasks import Task
from capture_ros.world import OccupancyMap, Scan
from capture_ros.world.surroundings import Surroundings

Scans = Scan | Sequence[Scan] | None

_MET = {
    check.CREEPS: "an obstacle or unseen space is within the narrowest tube",
    check.HIT: "the stop would reach an obstacle",
    check.UNSEEN: "the stop would reach space that no sensor has seen",
    check.UNBOUNDED: "the stop is faster or longer than any that is calibrated",
}
_LEAST_REACH = 3.0  # metres around the robot that are remembered


class ShieldSettings(Schema):
    """How careful a shield is."""

    alpha: Alpha = Field(default=ALPHA, description="The share of stops that may leave their tube")
    clearance: NonNegative = Field(
        default=0.01, le=10, description="Metres to keep beyond the tube, for the sensor's errors"
    )
    timeout: Positive = Field(
        default=0.5, le=60, description="Seconds after which a scan or a state is stale"
    )
    start_margin: NonNegative = Field(
        default=0.015, le=10, description="Metres around the robot that you know are free at first"
    )
    adapt: bool = Field(default=True, description="After a miss or an alarm, widen the tubes")


class Shield:
    """Passes an action only if "this for a period, then stop" keeps the calibrated tube clear.

    Call `step` at least once a period. A new object is a new run.

    Args:
        task: A base with a `pose` in the plane and a `footprint`.
        regions: Fitted for that task.
        settings: The defaults, if None.
        margin: For comparisons only: a fixed half-width in metres, in place of the calibrated one.

    Attributes:
        speed_limit: The top speed that the log supports, in m/s.
        limit_reason: Why that is under the log's own top speed; empty if it is not.

    Raises:
        InputError: The task is not of such a base, or the regions have no stops.
    """

    def __init__(
        self,
        task: Task,
        regions: RegionPredictor,
        settings: ShieldSettings | None = None,
        *,
        margin: float | None = None,
    ) -> None:
        self.settings = settings = settings or ShieldSettings()
        self.spec = spec = task.spec
        self.stops = stops = require_stops(spec, regions.system.spec, regions.calibration.stops)
        reach = stops.reach(settings.alpha)
        self.speed_limit = reach.speed
        self.limit_reason = reach.reason
        self.shape = shape_of(spec.footprint)
        radius = float(np.hypot(*self.shape[0].T).max())
        self._stop = stops.stop
        controls = np.array([spec.controls.get(name, (-np.inf, np.inf)) for name in spec.action]).T
        self.actions = Actions(stops, controls, reach.speed, radius)
        self.tubes = StopTubes(stops, reach, spec.period, margin)
        self._watch = DriftWatch(stops, spec.period)
        longest = reach.speed * spec.period * stops.steps[max(len(reach.thresholds) - 1, 0)]
        memory = max(0.7 * longest, _LEAST_REACH) + radius
        surroundings = Surroundings(self.shape[0], memory, settings.start_margin)
        self.senses = Senses(spec, stops, surroundings, settings.timeout)
        self._last: tuple[Array, Tubes, int] | None = None

    @property
    def alarm(self) -> bool:
        """Whether the robot has stopped moving as its log did."""
        return self._watch.alarm

    @property
    def widening(self) -> float:
        """The factor on the part of each tube that grows with the motion."""
        return self._watch.widening if self.settings.adapt else 1.0

    def step(
        self,
        time: float,
        state: ArrayLike,
        wanted: ArrayLike,
        scan: Scans = None,
        measured: float | None = None,
    ) -> Decision:
        """The action nearest to `wanted` from which the robot can still stop.

        Input that is stale or invalid gives the stop, with the verdict FAULT.

        Args:
            time: Now, in seconds. The action is taken to be sent at once.
            state: The measured state (d,).
            wanted: The controller's action (m,).
            scan: The latest scan, or one for each sensor; or None if there is no new one. Its
                stamp is on the clock of `time`. One with no stamp is as old as the state.
            measured: When the state was measured; by default, now.
        """
        return self.sense(time, state, scan, measured) or self.decide(time, wanted)

    def sense(
        self, time: float, state: ArrayLike, scan: Scans, measured: float | None
    ) -> Decision | None:
        """The first half of `step`: take a `state` and a `scan`, `measured` before `time`.

        Returns:
            The stop, if the robot may not move on these; otherwise None.
        """
        try:
            self.senses.take(time, state, scan, measured)
        except InputError as error:
            return self.stop(time, str(error))
        if not self.speed_limit:
            return self.stop(time, self.limit_reason)
        widening = self.widening
        self._watch.update(self.senses.motion)
        if self.widening != widening:
            self.tubes.widen(self.widening)
        return None

    def decide(self, time: float, wanted: ArrayLike) -> Decision:
        """The second half of `step`, at the same `time`, for the `wanted` action."""
        try:
            asked = checked(np.ravel(wanted), self.spec.action, "the wanted action")
        except (TypeError, ValueError) as error:
            return self.stop(time, str(error))
        relative = asked - self._stop
        limited = self.actions.limited(relative[None])[0]
        candidates = np.zeros((2, len(limited)))
        candidates[0] = limited
        passed, (found, x, y) = self._first_clear(candidates)
        if not relative.any() or (found == check.CLEAR and (limited == relative).all()):
            return self._send(time, Decision(asked.copy(), Verdict.PASSED))
        if found == check.CLEAR:
            reason = self.limit_reason or "the action is beyond the controls, or the log's range"
            return self._send(time, Decision(limited + self._stop, Verdict.LIMITED, reason))
        action, verdict = (limited, Verdict.CREEPING) if passed == 0 else self._search(limited)
        point = None if found == check.UNBOUNDED else np.array([x, y])
        return self._send(time, Decision(action + self._stop, verdict, _MET[found], point))

    def _search(self, wanted: Array) -> tuple[Array, Verdict]:
        """The nearest action that passes: first among many, and then around the best of those."""
        candidates = self.actions.near(wanted)
        passed, (found, _, _) = self._first_clear(candidates)
        if passed < 0:
            return self._last_resort()
        action, last = candidates[passed], self._last
        candidates = self.actions.between(wanted, action)
        passed, (finer, _, _) = self._first_clear(candidates)
        if passed < 0:
            self._last = last
        else:
            action, found = candidates[passed], finer
        return action, Verdict.CREEPING if found == check.CREEPS else Verdict.CHANGED

    def _last_resort(self) -> tuple[Array, Verdict]:
        """The stop; but if the robot moves and even that is not clear, any action that is."""
        assert self._last
        paths, _, steps = self._last[1]
        swerves = self.actions.swerves
        if not steps[-1]:
            return swerves[0], Verdict.FAULT
        if paths[0, SPEED, -1] > 2 * check.CREEP_SPEED:
            passed, _ = self._first_clear(swerves)
            if passed > 0:
                return swerves[passed], Verdict.CHANGED
        return swerves[0], Verdict.STOPPED

    def _first_clear(self, candidates: Array) -> tuple[int, check.Finding]:
        now = self.senses.now
        tubes = self.tubes(
            now.state, now.measured, self.senses.motion.commands, now.time, candidates
        )
        creeps = self.actions.are_creeps(candidates)
        passed, finding = check.first_clear(
            now.snapshot, self.shape, now.place, tubes, creeps, self.settings.clearance
        )
        self._last = now.pose, tubes, passed
        return passed, finding

    def _send(self, time: float, decision: Decision) -> Decision:
        self.senses.commanded(time, decision.action - self._stop)
        return decision

    def stop(self, time: float, reason: str) -> Decision:
        """The stop, sent at `time` for a fault with this `reason`."""
        self._last = None
        return self._send(time, Decision(self._stop.copy(), Verdict.FAULT, reason))

    def observe(self, measured: float, state: ArrayLike) -> None:
        """Take a `state` (d,) that was `measured` between two steps, to place scans more exactly.

        Raises:
            InputError: It is not finite, or has another shape.
        """
        self.senses.observe(measured, state)

    def commanded(self, time: float, action: ArrayLike) -> None:
        """Note that the robot was sent `action` (m,) at `time`, in place of any decision then.

        Raises:
            InputError: It is not finite, or has another shape.
        """
        self.senses.commanded(time, checked(action, self.spec.action, "action") - self._stop)

    def set_map(self, occupancy: OccupancyMap, pose: ArrayLike = (0.0, 0.0, 0.0)) -> None:
        """Keep clear of an `occupancy` map too, whose frame is at this `pose` in the state's frame.

        Its free cells count as seen. Raises InputError unless the pose is x, y and a heading.
        """
        surroundings = self.senses.surroundings
        surroundings.map_pose = checked(np.ravel(pose), ("x", "y", "heading"), "the map's pose")
        surroundings.map = occupancy

    def tube(self) -> Tube | None:
        """The tube of the last decision's action and the stop after it; None after a fault.

        Its poses are x, y and heading, a period apart from when the state was measured.
        """
        if self._last is None:
            return None
        pose, (paths, widths, steps), index = self._last
        if not (count := steps[index]):
            return None
        path = in_fixed_frame(paths[: count + 1, :, index], pose)
        return Tube(path, widths[:count, :, index].astype(float), True, self.shape[0])
