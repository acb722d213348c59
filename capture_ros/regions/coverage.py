"""Measuring regions' coverage and size on a log."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.errors import InputError
from capture_ros.files.log_files import Logs
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.calibration import threshold_ratios
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.space import INFEASIBLE, Space
from capture_ros.regions.tube_calibration import tube_errors, tube_scores
from capture_ros.regions.volume import volumes
from capture_ros.regions.windows import Windows

_MAX_SIZED = 20_000  # regions whose volume is estimated


class Outcomes(NamedTuple):
    """n outcomes, in the order of their log. Each field is (n,).

    Attributes:
        ratios: Each score over its threshold: 1 or less if it was covered. NaN if unbounded.
        rows: The row that each was predicted from.
        runs: The label of that row's run.
    """

    ratios: Array
    rows: Array
    runs: Array

    def tally(self, chosen: Array | slice = slice(None)) -> "Tally":
        """The count of those that are `chosen`."""
        ratios, rows, runs = (values[chosen] for values in self)
        bounded = ~np.isnan(ratios)
        covered = Proportion.of(ratios[bounded] <= 1, rows[bounded], runs[bounded], ratios[bounded])
        return Tally(covered, len(ratios) - covered.count)


class Tally(NamedTuple):
    """How many bounded regions `covered` their outcomes, and how many more were `unbounded`."""

    covered: Proportion
    unbounded: int

    def as_json(self) -> dict[str, Any]:
        """The count of all, and the coverage of the bounded ones with its 95% interval."""
        return {
            "count": self.covered.count + self.unbounded,
            "coverage": self.covered.share,
            "interval": self.covered.interval(),
            "effective": self.covered.effective,
            "unbounded": self.unbounded,
        }

    def __str__(self) -> str:
        if not self.covered.count:
            return f"none to measure, as all {self.unbounded:,} are unbounded"
        return f"{self.covered}" + f"; {self.unbounded:,} more are unbounded" * bool(self.unbounded)


@dataclass(frozen=True)
class Coverage:
    """How often bounded regions held the outcome. An unbounded one never counts as covered.

    Attributes:
        total: Of all the outcomes.
        kinds: By the outcome's kind of stratum, for the kinds that occurred. Infeasible outcomes
            are misses, under the kind "infeasible".
        parts: Under "motion" and "rest", by what was predicted; and under "tube", of the whole
            window's tube, for a task with a pose.
        volume: The "mean" and the "median" of the bounded regions, in the product of the
            configuration's units. They are None if there are none.
    """

    total: Tally
    kinds: dict[str, Tally]
    parts: dict[str, Tally] = field(default_factory=dict)
    volume: dict[str, float | None] = field(default_factory=dict)

    @classmethod
    def tally(cls, space: Space, outcomes: Outcomes, kinds: Array) -> "Coverage":
        """Count `outcomes`, whose `kinds` (n,) are indices into those of `space`, or INFEASIBLE."""
        names = np.array(kind_names(space))[kinds]
        by_kind = {
            name: outcomes.tally(names == name) for name in kind_names(space) if name in names
        }
        return cls(outcomes.tally(), by_kind)

    @property
    def overall(self) -> Proportion:
        """The coverage of all the bounded regions."""
        return self.total.covered

    @property
    def strata(self) -> dict[str, Proportion]:
        """The same, for each of `kinds`."""
        return {name: tally.covered for name, tally in self.kinds.items()}

    @property
    def unbounded(self) -> dict[str, int]:
        """How many outcomes of each of `kinds` had no finite threshold."""
        return {name: tally.unbounded for name, tally in self.kinds.items()}

    def as_json(self) -> dict[str, Any]:
        """The total's JSON, with "volume", each of `parts`, and each kind under "strata"."""
        parts = {name: tally.as_json() for name, tally in self.parts.items()}
        strata = {name: tally.as_json() for name, tally in self.kinds.items()}
        return {**self.total.as_json(), "volume": self.volume, **parts, "strata": strata}


def kind_names(space: Space) -> tuple[str, ...]:
    """The kinds of `space`, and then "infeasible", so that INFEASIBLE indexes it too."""
    return (*space.kinds, "infeasible")


def predicted(
    predictor: RegionPredictor, windows: Windows, rng: np.random.Generator
) -> Iterator[tuple[Windows, RegionBatch]]:
    """`windows` in chunks, each with its regions from `predictor` and noise from `rng`.

    A learned model is shown its history wherever the log has one, so the chunks are out of order.
    """
    parts = [(predictor, replace(windows, memory=predictor.memory))]
    if (memory := predictor.with_history.memory) > 1:
        known = replace(windows, memory=memory)
        parts = [(predictor.with_history, known.take(known.has_history))]
        if not predictor.memory:
            parts.append((predictor, windows.take(~known.has_history)))
    for one, part in parts:
        for chunk in part.chunks(one.system, one.calibration.particles):
            yield chunk, one.regions_from(one.forecast(chunk.inputs, rng))


def whole_windows(predictor: RegionPredictor, log: Logs, steps: int) -> Windows:
    """Every window of so many `steps` in a `log`, as the `predictor` reads it.

    Raises:
        InputError: So many are not calibrated, or the log has no run that long.
    """
    predictor.require_step(steps)
    windows = Windows.of(predictor.read(log), steps)
    windows = windows.take(windows.lengths == steps)
    if not len(windows):
        raise InputError(f"the log has no run of {steps + 1} rows; check 'episode' and 't'")
    return windows


def check_coverage(
    predictor: RegionPredictor, log: Logs, rng: np.random.Generator | int = 0, step: int = 1
) -> Coverage:
    """Measure how often regions hold the logged outcome, and how large they are.

    Args:
        predictor: The regions to check.
        log: Runs that the predictor was not fitted on, in any form that `read_logs` takes. Every
            window of `step` steps is used.
        rng: The source of the model's noise, or a seed for it.
        step: How many steps ahead the regions are, from 1.

    Raises:
        InputError: That step is not calibrated, or the log has no run that long.
    """
    windows = whole_windows(predictor, log, step)
    rng = np.random.default_rng(rng)
    system = predictor.system
    results = []
    sizes = []
    stride = len(windows) // _MAX_SIZED + 1
    shifts = np.random.default_rng(0)
    for index, (chunk, batch) in enumerate(predicted(predictor, windows, rng)):
        results.append(_judge(chunk, batch))
        if index % stride == 0:
            sizes.append(volumes(batch, step - 1, shifts)[~np.isnan(results[-1][1])])
    fields = [*map(np.concatenate, zip(*results, strict=True))]
    rows, ratios, kinds, resting, of_tubes = (one[np.argsort(fields[0])] for one in fields)
    outcomes = Outcomes(ratios, rows, windows.log.runs[rows])
    parts = {"motion": outcomes.tally(~resting), "rest": outcomes.tally(resting)}
    if predictor.calibration.tubes:
        parts["tube"] = outcomes._replace(ratios=of_tubes).tally()
    finite = np.concatenate(sizes)
    finite = finite[np.isfinite(finite)]
    volume: dict[str, float | None] = {"mean": None, "median": None}
    if len(finite):
        volume = {"mean": float(finite.mean()), "median": float(np.median(finite))}
    return replace(Coverage.tally(system.space, outcomes, kinds), parts=parts, volume=volume)


def _judge(chunk: Windows, batch: RegionBatch) -> tuple[Array, ...]:
    """Each window's row, its last step's ratio, kind and rest, and its tube's ratio."""
    nonconformity = batch.nonconformity(chunk.outcomes[:, batch.forecast.system.axes])
    kinds, groups, scores, resting = (values[-1] for values in nonconformity[:4])
    ratios = threshold_ratios(scores, batch.calibration.thresholds[groups])
    of_tubes = ratios
    if batch.calibration.tubes:
        widths = batch.tube_widths
        of_tubes = tube_scores(tube_errors(batch.forecast, chunk.outcomes), widths + 1e-300)[-1]
        of_tubes[np.isinf(widths[0, 0])] = np.nan
    return chunk.rows, np.where(kinds == INFEASIBLE, np.inf, ratios), kinds, resting, of_tubes
