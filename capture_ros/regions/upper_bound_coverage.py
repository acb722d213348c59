"""Measuring the upper bounds of a task's `ceilings` on a log."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import scores_needed
from capture_ros.files.log_files import Logs
from capture_ros.regions.coverage import Outcomes, Tally, predicted, whole_windows
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.spec import Ceiling
from capture_ros.regions.upper_bound import UpperBound, upper_bounds


@dataclass(frozen=True)
class BoundCoverage:
    """How a state's upper bound did on a log. An infinite bound never counts as covering.

    Attributes:
        ceiling: The task's limit and alpha.
        total: The steps that ended within their bound.
        slack: The median of a finite bound less its outcome; None if no bound is finite.
        allowed: How many steps had a bound under the ceiling.
        exceeded: How many of those ended over the ceiling all the same.
    """

    ceiling: Ceiling
    total: Tally
    slack: float | None
    allowed: int
    exceeded: int

    def as_json(self) -> dict[str, Any]:
        """The ceiling's keys, the total's, and the other attributes."""
        own = {"slack": self.slack, "allowed": self.allowed, "exceeded": self.exceeded}
        return {**self.ceiling.model_dump(), **self.total.as_json(), **own}

    def __str__(self) -> str:
        lines = [f"{self.total}; the target is {1 - self.ceiling.alpha:.1%}"]
        if self.slack is not None:
            lines.append(f"  its median is {self.slack:.3g} over the outcome")
            lines.append(
                f"  it was under the ceiling of {self.ceiling.at:g} in {self.allowed:,} steps, "
                f"of which {self.exceeded:,} ended over that"
            )
        return "\n".join(lines)


def check_upper_bounds(
    predictor: RegionPredictor, log: Logs, rng: np.random.Generator | int = 0, step: int = 1
) -> dict[str, BoundCoverage]:
    """Measure the bound of each of the task's `ceilings` that was fitted, by its state's name.

    Args:
        predictor: The regions that hold the bounds.
        log: Runs that they were not fitted on, in any form that `read_logs` takes.
        rng: The source of the model's noise, or a seed for it.
        step: How many steps ahead the bounds are, from 1.

    Raises:
        InputError: That step is not calibrated, or the log has no run that long.
    """
    spec = predictor.system.spec
    rng = np.random.default_rng(rng)
    results = {}
    for name in filter(predictor.calibration.upper_bounds.__contains__, spec.ceilings):
        windows = whole_windows(predictor, log, step)
        bounds = np.empty(len(windows))
        for chunk, batch in predicted(predictor, windows, rng):
            bounds[np.searchsorted(windows.rows, chunk.rows)] = upper_bounds(batch, name)[-1]
        values = windows.outcomes[-1, spec.state.index(name)]
        ratios = np.where(np.isinf(bounds), np.nan, np.where(values <= bounds, 0, np.inf))
        total = Outcomes(ratios, windows.rows, windows.log.runs[windows.rows]).tally()
        results[name] = _coverage(spec.ceilings[name], total, bounds, values)
    return results


def _coverage(ceiling: Ceiling, total: Tally, bounds: Array, values: Array) -> BoundCoverage:
    slacks = (bounds - values)[np.isfinite(bounds)]
    slack = float(np.median(slacks)) if len(slacks) else None
    allowed = values[bounds <= ceiling.at]
    return BoundCoverage(ceiling, total, slack, len(allowed), int((allowed > ceiling.at).sum()))


def bound_findings(predictor: RegionPredictor) -> list[str]:
    """Lines that say how many steps calibrated each bound of a `predictor` that was just fitted."""
    spec = predictor.system.spec
    calibration = predictor.with_history.calibration
    lines = []
    for name, arrays in calibration.upper_bounds.items():
        count = len(UpperBound.read(arrays, spec, name, calibration.steps).scores.of(0))
        alpha = spec.ceilings[name].alpha
        lines.append(f"Calibrated an upper bound on {name}, on {count:,} steps")
        if count < scores_needed(alpha):
            lines.append(
                f"  it is infinite, so a planner will not move: alpha = {alpha:g} needs "
                f"{scores_needed(alpha):,}; log more, or raise the ceiling's alpha"
            )
    return lines
