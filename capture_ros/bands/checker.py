"""Whether the true trajectory to a setpoint stays within its limits and clear of obstacles."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, wrap
from capture_ros.bands.failure import failure_rows
from capture_ros.bands.limits import Limits
from capture_ros.bands.predictor import Band, BandPredictor
from capture_ros.bands.sweeps import first_touch
from capture_ros.errors import InputError
from capture_ros.world.obstacles import Obstacle

NOT_REPLAYED = "controller not replayed"


class Verdict(str, Enum):
    """SAFE: the whole tube is clear. UNSAFE: it is not. UNKNOWN: there is no tube."""

    SAFE = "safe"
    UNSAFE = "unsafe"
    UNKNOWN = "unknown"


class Check(NamedTuple):
    """A verdict, and its band. If unsafe, `reason` names the constraint, first met at `time`.

    If safe, it says so where no rollout could show that the controller is as it was fitted.
    """

    verdict: Verdict
    band: Band
    reason: str = ""
    time: float = float("nan")


class Checker:
    """Checks against the task's `failure`, `limits` and `obstacles`, and a query's obstacles."""

    def __init__(self, predictor: BandPredictor) -> None:
        self.predictor, spec = predictor, predictor.black_box.spec
        constraints = predictor.black_box.constraints
        self.position, self._shifted = spec.axes(constraints.position), spec.axes(spec.setpoint)
        self._limits, self._is_angle = Limits(constraints, spec.state), spec.is_angle[self.position]
        self._why_unbounded = predictor.why_unbounded
        self._pack(())

    def _pack(self, given: tuple[Obstacle, ...]) -> None:
        """Sort the task's obstacles and the `given` ones by shape."""
        spec, names = self.predictor.black_box.constraints, defaultdict(list)
        values: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        for number, obstacle in (*enumerate(spec.obstacles), *enumerate(given)):
            if obstacle.dimensions != len(self.position):
                raise InputError(
                    f"an obstacle has {obstacle.dimensions} dimensions, but the task's position "
                    f"has {len(self.position)}: {list(spec.position)}"
                )
            names[obstacle.shape].append(obstacle.name or f"{obstacle.shape} {number}")
            values[obstacle.shape].append(obstacle.values)
        self._given, self._names = given, names
        self._shapes = {shape: np.array(rows) for shape, rows in values.items()}

    def _first_met(self, band: Band) -> tuple[float, str]:
        """When, in chords, the tube may first meet a constraint; and which."""
        found = [self._limits.first_met(band.mean, band.tube)]
        if self._shapes:
            centres, halves = (part.take(self.position, axis=1) for part in (band.mean, band.tube))
            radius = self.predictor.black_box.constraints.radius
            chords, shape, row = first_touch(centres, halves, radius, self._shapes, self._is_angle)
            found += [(chords, self._names[shape][row])] if shape else []
        return min(found)

    def offset(self, setpoint: ArrayLike) -> Array:
        """The setpoint as a whole state, in a new array."""
        spec, given = self.predictor.black_box.spec, np.asarray(setpoint, float)
        if given.size == len(spec.state):
            return checked(given, spec.state, "setpoint").copy()
        offset = np.zeros(len(spec.state))
        if given.size:
            offset[self._shifted] = checked(given, spec.setpoint or spec.state, "setpoint")
        return offset

    def check(
        self, state: ArrayLike, setpoint: ArrayLike = (), obstacles: Sequence[Obstacle] = ()
    ) -> Check:
        """From a measured `state` (d,). The `setpoint` has the task's names, or every one."""
        spec, offset = self.predictor.black_box.spec, self.offset(setpoint)
        state = wrap(checked(state, spec.state, "state"), spec.is_angle)
        if tuple(obstacles) != self._given:
            self._pack(tuple(obstacles))
        bands = self.predictor.bands_to_the_horizon(state - offset)
        failure_row = int(failure_rows(self.predictor.black_box, bands.mean, bands.tube)[0])
        band = bands.first
        if offset.any():
            for part in (band.mean, band.lower, band.upper):
                part += offset
            offset[self._shifted] = 0
            if offset.any():
                band.unbound_after(-1)
                reason = f"the task's setpoint may only move {list(spec.setpoint)}"
                return Check(Verdict.UNKNOWN, band, reason)
        if not band.bounded:
            reason = self._why_unbounded or "the state is outside the calibrated starts"
            return Check(Verdict.UNKNOWN, band, reason)
        chords, reason = self._first_met(band)
        if failure_row < len(band.times):
            if failure_row < chords:
                chords, reason = failure_row, "failure criterion"
            if len(self.predictor.failure_states):
                band.unbound_after(failure_row)
        if chords == np.inf:
            return Check(Verdict.SAFE, band, "" if self.predictor.replayed else NOT_REPLAYED)
        return Check(Verdict.UNSAFE, band, reason, chords * spec.period)
