"""Calibrated regions for every step and sample of a forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.bounds import bounding_boxes
from capture_ros.regions.calibration import Calibration, Judged
from capture_ros.regions.envelope import within
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.region import Region
from capture_ros.regions.space import INFEASIBLE, Space


def locate_steps(space: Space, points: Array) -> tuple[Array, Array]:
    """The kinds (T, n) and places (T, c, n) of configurations (T, c, n)."""
    steps, size, samples = points.shape
    kinds, placed = space.locate(points.swapaxes(1, 2).reshape(-1, size))
    return kinds.reshape(steps, samples), placed.reshape(steps, samples, size).swapaxes(1, 2)


@dataclass(frozen=True, eq=False)
class RegionBatch:
    """T × n regions. Steps count from 0, and configurations come as (T, c, n).

    `answerable` (n,) is false for the samples whose regions must be unbounded.
    """

    forecast: Forecast
    calibration: Calibration
    answerable: Array

    @cached_property
    def scales(self) -> Array:
        """What each region's score divides each dimension by: (T, c, n)."""
        return self.forecast.scales(self.calibration.scale, self.calibration.compact)

    @cached_property
    def _features(self) -> Array:
        return self.forecast.features(self.scales)

    @cached_property
    def calibrated(self) -> Array:
        """Whether the states and actions up to each step (T, n) lie within what the log covered."""
        forecast = self.forecast
        actions = np.ascontiguousarray(forecast.actions, dtype=np.float32)
        envelope, is_angle = self.calibration.envelope, forecast.system.is_angle
        return within(self._features, actions, envelope, is_angle, self.answerable)

    def groups(self, kind: int) -> Array:
        """Each region's group (T, n) for outcomes of this kind."""
        return self.calibration.partition.groups(self._features, self.calibrated, kind, 1)[:, 0]

    @cached_property
    def _all_groups(self) -> Array:
        kinds = len(self.forecast.system.space.kinds)
        return self.calibration.partition.groups(self._features, self.calibrated, 0, kinds)

    @cached_property
    def thresholds(self) -> Array:
        """Each region's threshold for each kind: (T, kinds, n)."""
        return self.calibration.thresholds[self._all_groups]

    def scores(self, points: Array) -> Array:
        """The score (T, n) of one configuration for each region, feasible or not."""
        return self.forecast.scores(points, self.scales, self.calibration.k)

    def judge(self, points: Array) -> Judged:
        """What membership depends on (T, n), for one configuration for each region."""
        kinds, placed = locate_steps(self.forecast.system.space, points)
        groups = np.take_along_axis(self._all_groups, kinds[:, None], axis=1)[:, 0]
        return Judged(kinds, groups, self.scores(placed))

    def contains(self, points: Array) -> tuple[Array, Array]:
        """Whether each region holds its configuration, and the configuration's kind: (T, n)."""
        kinds, groups, scores = self.judge(points)
        return (kinds != INFEASIBLE) & (scores <= self.calibration.thresholds[groups]), kinds

    def p_values(self, points: Array) -> Array:
        """The conformal p-value (T, n) of each configuration; zero if it is infeasible."""
        return self.calibration.p_values(self.judge(points))

    def bounds(self, step: int) -> tuple[Array, Array]:
        """Boxes (n, c) around one step's regions; NaN where one is empty."""
        return bounding_boxes(*self._parts(step, slice(None)))

    def region(self, step: int = 0, sample: int = 0) -> Region:
        """One region of the batch."""
        return Region(*self._parts(step, sample))

    def _parts(
        self, step: int, samples: int | slice
    ) -> tuple[Space, Array, Array, Array, int, Array]:
        system, calibration = self.forecast.system, self.calibration
        return (
            system.space,
            self.forecast.particles[step].take(system.axes, 0).T[samples],
            self.scales[step].T[samples],
            system.is_angle[system.axes],
            calibration.k,
            self.thresholds[step].T[samples],
        )
