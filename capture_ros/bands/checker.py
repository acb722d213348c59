"""Whether the true trajectory to a setpoint stays within its limits and clear of obstacles."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import checked, wrap
from capture_ros.bands.failure import failure_rows
from capture_ros.bands.limits import Limits
from capture_ros.bands.predictor import Band, BandPredictor
from capture_ros.trajectories.constants import Constants
from capture_ros.trajectories.setpoints import as_state
from capture_ros.world import Obstacle, Shapes, World
from capture_ros.world.sweeps import first_touch

NOT_REPLAYED = "controller not replayed"
ONLY_AT_THE_ENDS = "certified only at the ends"


class Verdict(str, Enum):
    """SAFE: the whole tube is clear. UNSAFE: it is not. UNKNOWN: there is no tube."""

    SAFE = "safe"
    UNSAFE = "unsafe"
    UNKNOWN = "unknown"


class Check(NamedTuple):
    """The answer to one query.

    Attributes:
        verdict: Whether the trajectory is safe.
        band: The band that was checked, in the state's frame.
        reason: If unsafe, the constraint that may be met first; if unknown, why. If safe, it is
            empty, unless no rollout could show that the controller is as it was fitted, or
            logs calibrated only the ends of the constants' range.
        time: If unsafe, when that constraint may first be met, in seconds from now.
    """

    verdict: Verdict
    band: Band
    reason: str = ""
    time: float = float("nan")


class Checker:
    """Checks the bands of a `predictor` against its task's constraints, and a query's obstacles.

    The constraints are the task's `failure`, `limits` and `obstacles`.

    Attributes:
        position: Where each of the task's `position` names stands in the state.
    """

    def __init__(self, predictor: BandPredictor) -> None:
        spec = predictor.black_box.spec
        self.predictor = predictor
        self._constraints = constraints = predictor.black_box.constraints
        self.position = spec.axes(constraints.position)
        self._is_angle = spec.is_angle[self.position]
        self._limits = Limits(constraints, spec.state)
        self._tabulate(())

    def check(
        self,
        state: ArrayLike,
        setpoint: ArrayLike = (),
        obstacles: World | Sequence[Obstacle] = (),
        constants: Constants = None,
    ) -> Check:
        """Whether the closed loop is safe from a measured state, up to the horizon.

        Args:
            state: (d,), in the order of the task's names.
            setpoint: A value for each of the task's `setpoint` names, or a whole state. If it is
                empty, the origin.
            obstacles: More to avoid in this query, in the state's frame, over the task's
                `position` and grown by its `radius`. They are taken to stand still.
            constants: The task's uncertain constants, as `{"mass": 1.2}` or in the task's order.
                If they are left out, or NaN, the verdict is for their whole range.

        Raises:
            InputError: The state, the setpoint, an obstacle or a constant does not suit the task.
        """
        predictor = self.predictor.given(constants)
        spec = predictor.black_box.spec
        offset = as_state(spec, setpoint)
        state = wrap(checked(state, spec.state, "state"), spec.is_angle)
        queried = obstacles if isinstance(obstacles, World) else tuple(obstacles)
        if queried != self._queried:
            self._tabulate(queried)
        bands = predictor.bands_to_the_horizon(state - offset)
        failure_row = int(failure_rows(predictor.black_box, bands.mean, bands.tube)[0])
        band = bands.first
        if offset.any():
            for curve in (band.mean, band.lower, band.upper):
                curve += offset
            offset[spec.setpoint_axes] = 0
            if offset.any():
                band.unbound_after(-1)
                reason = f"the task's setpoint may only move {list(spec.setpoint)}"
                return Check(Verdict.UNKNOWN, band, reason)
        if not band.bounded:
            reason = predictor.why_unbounded or "the state is outside the calibrated starts"
            return Check(Verdict.UNKNOWN, band, reason)
        periods, reason = self._first_violation(band)
        if failure_row < len(band.times):
            if failure_row < periods:
                periods = failure_row
                reason = "failure criterion"
            if len(predictor.failure_states):
                band.unbound_after(failure_row)
        if periods == np.inf:
            if predictor.cells.logged and predictor.cells.ranges:
                return Check(Verdict.SAFE, band, ONLY_AT_THE_ENDS)
            return Check(Verdict.SAFE, band, "" if predictor.replayed else NOT_REPLAYED)
        return Check(Verdict.UNSAFE, band, reason, periods * spec.period)

    def _tabulate(self, queried: World | tuple[Obstacle, ...]) -> None:
        """Put the task's obstacles and the `queried` ones in one table, kept until they change."""
        sources = queried.sources if isinstance(queried, World) else [Shapes(queried)]
        world = World(*self._constraints.obstacles, *sources)
        self._table, self._names = world.table(self._constraints.position)
        self._queried = queried

    def _first_violation(self, band: Band) -> tuple[float, str]:
        """When the tube may first meet a limit or an obstacle, in periods, and its name."""
        first = self._limits.first_violation(band.mean, band.tube)
        if self._table:
            centres = band.mean.take(self.position, axis=1)
            half_widths = band.tube.take(self.position, axis=1)
            periods, shape, row = first_touch(
                centres, half_widths, self._constraints.radius, self._table, self._is_angle
            )
            if shape:
                return min(first, (periods, self._names[shape][row]))
        return first
