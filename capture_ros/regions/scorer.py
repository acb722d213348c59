"""Scoring the windows of a log, and sorting their scores into groups."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
from capture_ros.regions.batch import locate_steps
from capture_ros.regions.calibration import Sizing
from capture_ros.regions.forecast import COMPACT_FLOOR, SCALE_FLOOR, Forecast
from capture_ros.regions.learning.window_model import WindowModel
from capture_ros.regions.partition import Partition
from capture_ros.regions.rest import is_resting, padded
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System
from capture_ros.regions.tube_calibration import (
    TERMS,
    TubeCalibration,
    fit_widths,
    tube_errors,
    tube_groups,
    tube_scores,
    unit_widths,
    width_terms,
)
from capture_ros.regions.windows import Windows

_MAX_TUBE_WINDOWS = 4000  # to which the widths are fitted
_DRAWS = 64  # of the model's own, from which an uncalibrated outcome is picked
_LEARNED_SPREAD_FLOOR = 0.03


class Scored(NamedTuple):
    """n windows of H steps: their F `features` (H, F, n), `scores` (H, n) and `kinds` (H, n).

    The kind is INFEASIBLE where a step cannot be used. `tube_scores` are (H, n) too, and
    `first_errors` are (c, n).
    """

    features: Array
    scores: Array
    kinds: Array
    tube_scores: Array
    first_errors: Array


class Grouped(NamedTuple):
    """As `Scored`, with each step's `groups` and whether it is `resting`, for its features."""

    groups: Array
    resting: Array
    scores: Array
    kinds: Array
    tube_scores: Array
    first_errors: Array


class Scorer:
    """Scores windows of a `system` whose model is fitted, with noise from `rng`.

    Attributes:
        scale: (H, c). The model's errors, which set the floor of a cloud's scale.
        has_spread: Whether the model has learned its spread, so that it needs little of a floor.
        floor: As in `Calibration`.
    """

    def __init__(self, system: System, scale: Array, rng: np.random.Generator) -> None:
        self.system = system
        self.scale = scale
        self._rng = rng
        self.has_spread = isinstance(getattr(system.model, "chosen", None), WindowModel)
        self.floor = _LEARNED_SPREAD_FLOOR if self.has_spread else SCALE_FLOOR
        if system.spec.regions.compact:
            self.floor = COMPACT_FLOOR
        self._tube_weights: Array | None = None

    def _forecast(self, chunk: Windows) -> Forecast:
        count = self.system.spec.regions.particles
        return Forecast.run(
            self.system, chunk.inputs, count, chunk.steps, self._rng
        ).require_finite()

    def fit_tubes(self, windows: Windows) -> None:
        """Fit the widths of any tubes to some of the `windows`, so that they are scored too."""
        if not self.system.pose:
            return
        windows = windows.sample(_MAX_TUBE_WINDOWS, self._rng)
        steps = windows.steps
        size = len(self.system.pose.axes)
        terms = [np.empty((steps, size, TERMS, 0))]
        errors = [np.empty((steps, size, 0))]
        for chunk in windows.chunks(self.system, self.system.spec.regions.particles):
            forecast = self._forecast(chunk)
            terms.append(width_terms(forecast))
            errors.append(tube_errors(forecast, chunk.outcomes))
        self._tube_weights = fit_widths(
            np.concatenate(terms, axis=-1), np.concatenate(errors, axis=-1), windows.valid
        )

    def scored(self, windows: Windows, simulated: bool = False) -> Iterator[Scored]:
        """An empty batch, and then one for each chunk of `windows`.

        If `simulated`, a draw from the model stands in for each true outcome.
        """
        system = self.system
        settings = system.spec.regions
        steps = windows.steps
        none = np.empty((steps, 0), np.int64)
        features = np.empty((steps, system.feature_count, 0), np.float32)
        yield Scored(features, none, none, none, np.empty((len(system.axes), 0)))
        for chunk in windows.chunks(system, settings.particles + simulated * _DRAWS):
            forecast = self._forecast(chunk)
            outcomes = chunk.outcomes
            if simulated:
                draws = Forecast.run(system, chunk.inputs, _DRAWS, steps, self._rng).particles
                picks = self._rng.integers(_DRAWS, size=len(chunk))
                outcomes = draws[:, :, picks, np.arange(len(chunk))]
            kinds, placed = locate_steps(system.space, outcomes[:, system.axes])
            scales, directions = forecast.shapes(self.scale, self.floor, settings.compact)
            scores = of_tubes = forecast.scores(placed, scales, directions, settings.k)
            if self._tube_weights is not None:
                widths = unit_widths(self._tube_weights, width_terms(forecast))
                of_tubes = tube_scores(tube_errors(forecast, outcomes), widths)
            kinds = np.where(chunk.valid, kinds, INFEASIBLE)
            errors = forecast.first_errors(placed, self.scale)
            yield Scored(forecast.features(scales), scores, kinds, of_tubes, errors)

    def sizing(self, steps: Grouped, nodes: int, has_rest: bool) -> Sizing:
        """What the scored `steps` calibrate, in so many `nodes`; apart at rest if it `has_rest`."""
        usable = steps.kinds != INFEASIBLE
        of_regions = padded(steps.scores, steps.resting)[usable]
        scores = GroupedScores.collect(of_regions, steps.groups[usable], nodes)
        if self._tube_weights is None:
            return Sizing(self.scale, scores, None)
        groups = tube_groups(steps.resting & has_rest)[usable]
        of_tubes = padded(steps.tube_scores, steps.resting)[usable]
        by_length = GroupedScores.collect(of_tubes, groups, 2 * len(usable))
        return Sizing(self.scale, scores, TubeCalibration(self._tube_weights, by_length))


def grouped(batches: Iterator[Scored], partition: Partition, still: Array) -> Grouped:
    """All the `batches`, grouped by a `partition`, and at rest if within the limits `still`."""
    parts = []
    for features, *rest in batches:
        kinds = rest[1]
        leaves = partition.groups(features, kinds != INFEASIBLE, 0, partition.roots.shape[1])
        groups = np.take_along_axis(leaves, kinds[:, None], axis=1)[:, 0]
        parts.append((groups, is_resting(features, still), *rest))
    return Grouped(*map(np.hstack, zip(*parts, strict=True)))
