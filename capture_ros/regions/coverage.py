"""Measuring coverage on a log."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.errors import InputError
from capture_ros.files.log_files import Logs, read_logs
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.space import Space
from capture_ros.regions.windows import Windows


@dataclass(frozen=True)
class Coverage:
    """How often regions held the outcome.

    Attributes:
        overall: Among all the outcomes.
        strata: By the outcome's kind of stratum, for the kinds that occurred. Infeasible outcomes
            are misses, under the kind "infeasible".
        unbounded: For each of those kinds, how many outcomes had no finite threshold.
    """

    overall: Proportion
    strata: dict[str, Proportion]
    unbounded: dict[str, int]

    @classmethod
    def tally(cls, space: Space, inside: Array, kinds: Array, unbounded: Array) -> "Coverage":
        """Count n outcomes.

        Args:
            space: Names the kinds.
            inside: (n,). Whether each was in its region.
            kinds: (n,). Its index into the space's kinds, or INFEASIBLE.
            unbounded: (n,). Whether its region was unbounded in that kind.
        """

        def covered(hits: Array) -> Proportion:
            return Proportion(int(hits.sum()), len(hits))

        names = np.array(kind_names(space))[kinds]
        masks = {name: names == name for name in kind_names(space) if name in names}
        return cls(
            covered(inside),
            {name: covered(inside[mask]) for name, mask in masks.items()},
            {name: int(unbounded[mask].sum()) for name, mask in masks.items()},
        )

    def as_json(self) -> dict[str, Any]:
        """The count, the coverage and its 95% interval, overall and under "strata" by kind."""

        def entry(covered: Proportion, unbounded: int) -> dict[str, Any]:
            return {
                "count": covered.count,
                "coverage": covered.share,
                "interval": covered.interval(),
                "unbounded": unbounded,
            }

        strata = {name: entry(self.strata[name], count) for name, count in self.unbounded.items()}
        return {**entry(self.overall, sum(self.unbounded.values())), "strata": strata}


def kind_names(space: Space) -> tuple[str, ...]:
    """The kinds of `space`, and then "infeasible", so that INFEASIBLE indexes it too."""
    return (*space.kinds, "infeasible")


def check_coverage(
    predictor: RegionPredictor, log: Logs, rng: np.random.Generator | int = 0, step: int = 1
) -> Coverage:
    """Measure how often regions hold the logged outcome.

    Args:
        predictor: The regions to check.
        log: Runs that the predictor was not fitted on, in any form that `read_logs` takes. Every
            window of `step` steps is used.
        rng: The source of the model's noise, or a seed for it.
        step: How many steps ahead the regions are, from 1.

    Raises:
        InputError: That step is not calibrated, or the log has no run that long.
    """
    predictor.require_step(step)
    rng = np.random.default_rng(rng)
    windows = Windows.of(read_logs(log, predictor.system.spec), step)
    windows = windows.take(windows.lengths == step)
    if not len(windows):
        raise InputError(f"the log has no run of {step + 1} rows; check 'episode' and 't'")
    system = predictor.system
    results = []
    for chunk in windows.chunks(system, predictor.calibration.particles):
        batch = predictor.regions_from(predictor.forecast(chunk.inputs, rng))
        inside, kinds = batch.contains(chunk.outcomes[:, system.axes])
        thresholds = batch.thresholds[-1, kinds[-1], np.arange(len(chunk))]
        results.append((inside[-1], kinds[-1], np.isinf(thresholds) & inside[-1]))
    return Coverage.tally(system.space, *map(np.concatenate, zip(*results, strict=True)))
