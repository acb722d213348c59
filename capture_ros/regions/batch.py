"""Calibrated regions for every step and sample of a forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.bounds import bounding_boxes
from capture_ros.regions.calibration import Calibration, Nonconformity
from capture_ros.regions.envelope import in_envelope
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.region import Region
from capture_ros.regions.space import INFEASIBLE, Space


def locate_steps(space: Space, points: Array) -> tuple[Array, Array]:
    """`space.locate` for `points` (T steps, c configuration names, n samples).

    Returns:
        Their kinds (T, n), and their projections onto those strata (T, c, n).
    """
    steps, size, samples = points.shape
    kinds, projected = space.locate(points.swapaxes(1, 2).reshape(-1, size))
    return kinds.reshape(steps, samples), projected.reshape(steps, samples, size).swapaxes(1, 2)


@dataclass(frozen=True, eq=False)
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

    @cached_property
    def scales(self) -> Array:
        """The length (T, c, n) by which each region's score divides each dimension."""
        return self.forecast.scales(self.calibration.scale, self.calibration.compact)

    @cached_property
    def _features(self) -> Array:
        return self.forecast.features(self.scales)

    @cached_property
    def calibrated(self) -> Array:
        """Whether the states and actions up to each step (T, n) lie within what the log covered."""
        actions = np.ascontiguousarray(self.forecast.actions, dtype=np.float32)
        is_angle = self.forecast.system.is_angle
        return in_envelope(self._features, actions, self.calibration.envelope, is_angle, self.valid)

    def groups(self, kind: int) -> Array:
        """Each region's calibration group (T, n), for outcomes in this `kind` of stratum."""
        return self._groups(kind, 1)[:, 0]

    @cached_property
    def _all_groups(self) -> Array:
        return self._groups(0, len(self.forecast.system.space.kinds))

    def _groups(self, first_kind: int, kind_count: int) -> Array:
        partition = self.calibration.partition
        return partition.groups(self._features, self.calibrated, first_kind, kind_count)

    @cached_property
    def thresholds(self) -> Array:
        """Each region's threshold for each kind (T, kinds, n); infinite where it is unbounded."""
        return self.calibration.thresholds[self._all_groups]

    def scores(self, points: Array) -> Array:
        """The scores (T, n) of `points` (T, c, n), one for each region, feasible or not."""
        return self.forecast.scores(points, self.scales, self.calibration.k)

    def nonconformity(self, points: Array) -> Nonconformity:
        """The kinds, groups and scores (T, n) of `points` (T, c, n), one for each region."""
        kinds, projected = locate_steps(self.forecast.system.space, points)
        groups = np.take_along_axis(self._all_groups, kinds[:, None], axis=1)[:, 0]
        return Nonconformity(kinds, groups, self.scores(projected))

    def contains(self, points: Array) -> tuple[Array, Array]:
        """Whether each region holds its one of `points` (T, c, n), and its kind: both (T, n)."""
        kinds, groups, scores = self.nonconformity(points)
        return (kinds != INFEASIBLE) & (scores <= self.calibration.thresholds[groups]), kinds

    def p_values(self, points: Array) -> Array:
        """The conformal p-values (T, n) of `points` (T, c, n); zero for an infeasible one."""
        return self.calibration.p_values(self.nonconformity(points))

    def bounds(self, step: int) -> tuple[Array, Array]:
        """Lower and upper corners (n, c) of boxes around the regions at `step`; NaN if empty."""
        return bounding_boxes(*self._region_fields(step, slice(None)))

    def region(self, step: int = 0, sample: int = 0) -> Region:
        """The region of one `sample` at one `step`."""
        return Region(*self._region_fields(step, sample))

    def _region_fields(
        self, step: int, samples: int | slice
    ) -> tuple[Space, Array, Array, Array, int, Array]:
        system = self.forecast.system
        return (
            system.space,
            self.forecast.particles[step].take(system.axes, 0).T[samples],
            self.scales[step].T[samples],
            system.is_angle[system.axes],
            self.calibration.k,
            self.thresholds[step].T[samples],
        )
