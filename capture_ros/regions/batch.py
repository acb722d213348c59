"""Calibrated regions for every step and sample of a forecast."""

from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.lazy import lazy
from capture_ros.regions.bounds import bounding_boxes, upright
from capture_ros.regions.calibration import Calibration, Nonconformity
from capture_ros.regions.envelope import in_envelope
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.region import Region
from capture_ros.regions.rest import is_resting
from capture_ros.regions.space import INFEASIBLE, Space
from capture_ros.regions.tube import Tube
from capture_ros.regions.tube_calibration import tube_groups, unit_widths, width_terms


def locate_steps(space: Space, points: Array) -> tuple[Array, Array]:
    """`space.locate` for `points` (T steps, c configuration names, n samples).

    Returns:
        Their kinds (T, n), and their projections onto those strata (T, c, n).
    """
    steps, size, samples = points.shape
    kinds, projected = space.locate(points.swapaxes(1, 2).reshape(-1, size))
    return kinds.reshape(steps, samples), projected.reshape(steps, samples, size).swapaxes(1, 2)


@dataclass(eq=False)
class RegionBatch:
    """A region for each of T steps and n samples, over c configuration names.

    Steps count from 0, so step 0 is the outcome of the first action.

    Attributes:
        forecast: The particles that the regions lie around.
        calibration: What groups them, and gives their thresholds.
        valid: (n,). False for the samples whose regions must be unbounded.
    """

    forecast: Forecast
    calibration: Calibration
    valid: Array

    def first(self, steps: int) -> "RegionBatch":
        """A batch with the regions of the first `steps`. It may have the later ones too."""
        if "_features" in vars(self) or steps >= len(self.forecast.actions):
            return self
        return RegionBatch(self.forecast.first(steps), self.calibration, self.valid)

    @lazy
    def _shapes(self) -> tuple[Array, Array]:
        calibration = self.calibration
        return self.forecast.shapes(calibration.scale, calibration.floor, calibration.compact)

    @property
    def scales(self) -> Array:
        """The length (T, c, n) by which each region's score divides each dimension."""
        return self._shapes[0]

    @lazy
    def headings(self) -> Array:
        """The angle (T, n) by which those lengths are turned in the plane; zero with no heading."""
        return self.forecast.headings(self._shapes[1])

    @lazy
    def _features(self) -> Array:
        return self.forecast.features(self.scales)

    @lazy
    def calibrated(self) -> Array:
        """Whether the states and actions up to each step (T, n) lie within what the log covered."""
        actions = np.ascontiguousarray(self.forecast.actions, dtype=np.float32)
        is_angle = self.forecast.system.is_angle
        envelope = self.calibration.envelope
        inside = in_envelope(self._features, actions, envelope, is_angle, self.valid)
        states = self.forecast.local_path[:-1]
        self.calibration.combinations.keep_seen(inside, states, actions, envelope)
        return inside

    @lazy
    def resting(self) -> Array:
        """Whether the robot is predicted to stand still up to each step (T, n)."""
        return is_resting(self._features, self.calibration.still)

    def groups(self, kind: int) -> Array:
        """Each region's calibration group (T, n), for outcomes in this `kind` of stratum."""
        is_only_kind = len(self.forecast.system.space.kinds) == 1
        return (self._all_groups if is_only_kind else self._groups(kind, 1))[:, 0]

    @lazy
    def _all_groups(self) -> Array:
        return self._groups(0, len(self.forecast.system.space.kinds))

    def _groups(self, first_kind: int, kind_count: int) -> Array:
        partition = self.calibration.partition
        return partition.groups(self._features, self.calibrated, first_kind, kind_count)

    @lazy
    def thresholds(self) -> Array:
        """Each region's threshold for each kind (T, kinds, n); infinite where it is unbounded."""
        return self.calibration.thresholds.take(self._all_groups)

    def scores(self, points: Array) -> Array:
        """The scores (T, n) of `points` (T, c, n), one for each region, feasible or not."""
        return self.forecast.scores(points, *self._shapes, self.calibration.k)

    def nonconformity(self, points: Array) -> Nonconformity:
        """The kinds, groups and scores (T, n) of `points` (T, c, n), one for each region."""
        kinds, projected = locate_steps(self.forecast.system.space, points)
        groups = np.take_along_axis(self._all_groups, kinds[:, None], axis=1)[:, 0]
        errors = self.forecast.first_errors(projected, self.calibration.scale)
        return Nonconformity(kinds, groups, self.scores(projected), self.resting, errors)

    def contains(self, points: Array) -> tuple[Array, Array]:
        """Whether each region holds its one of `points` (T, c, n), and its kind: both (T, n)."""
        kinds, groups, scores, *_ = self.nonconformity(points)
        return (kinds != INFEASIBLE) & (scores <= self.calibration.thresholds[groups]), kinds

    def p_values(self, points: Array) -> Array:
        """The conformal p-values (T, n) of `points` (T, c, n); zero for an infeasible one."""
        return self.calibration.p_values(*self.nonconformity(points)[:3])

    def bounds(self, step: int) -> tuple[Array, Array]:
        """Lower and upper corners (n, c) of boxes around the regions at `step`; NaN if empty."""
        system = self.forecast.system
        return bounding_boxes(
            system.space,
            self.forecast.particles[step].take(system.axes, 0).T,
            upright(self.scales[step], system.plane, self.headings[step]).T,
            system.is_angle[system.axes],
            self.calibration.k,
            self.thresholds[step].T,
        )

    def region(self, step: int = 0, sample: int = 0) -> Region:
        """The region of one `sample` at one `step`."""
        system = self.forecast.system
        return Region(
            system.space,
            self.forecast.particles[step, system.axes, :, sample].T,
            self.scales[step, :, sample],
            system.is_angle[system.axes],
            self.calibration.k,
            self.thresholds[step, :, sample],
            system.plane,
            float(self.headings[step, sample]),
        )

    @lazy
    def tube_widths(self) -> Array:
        """The half-widths (T, p, n) of the tubes over all T steps, as in `Tube`.

        Raises:
            InputError: The regions were fitted with no pose, or for fewer steps.
        """
        calibration = self.calibration
        tubes = calibration.tubes
        if tubes is None:
            raise InputError("tubes need the task's 'pose'; give one, and fit again")
        calibration.require_step(len(self.calibrated))
        groups = tube_groups(self.resting & calibration.has_rest)[-1]
        thresholds = np.where(self.calibrated[-1], calibration.tube_thresholds[groups], np.inf)
        return unit_widths(tubes.weights, width_terms(self.forecast)) * thresholds

    def tube(self, sample: int = 0) -> Tube:
        """The tube of one `sample`, over all the steps. It raises as `tube_widths` does."""
        system = self.forecast.system
        return Tube(
            self.forecast.path[:, system.pose.axes, sample],
            self.tube_widths[..., sample],
            system.spec.has_heading,
            np.reshape(system.spec.footprint, (-1, 2)),
        )
