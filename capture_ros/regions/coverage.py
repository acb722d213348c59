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
    """How often regions held the outcome: in all, and by the outcome's kind of stratum.

    `unbounded` counts, for each kind, the outcomes whose region had no finite threshold for it.
    Infeasible outcomes are misses, under the kind "infeasible".
    """

    overall: Proportion
    strata: dict[str, Proportion]
    unbounded: dict[str, int]

    @classmethod
    def tally(cls, space: Space, inside: Array, kinds: Array, unbounded: Array) -> "Coverage":
        """Count outcomes (n,) by their index into the space's kinds."""
        names = np.array(kind_names(space))[kinds]
        seen = {name: names == name for name in kind_names(space) if name in names}
        return cls(
            Proportion(int(inside.sum()), len(inside)),
            {name: Proportion(int(inside[at].sum()), int(at.sum())) for name, at in seen.items()},
            {name: int(unbounded[at].sum()) for name, at in seen.items()},
        )

    def as_json(self) -> dict[str, Any]:
        """Counts, shares and 95% intervals."""

        def entry(part: Proportion, unbounded: int) -> dict[str, Any]:
            measured = {"count": part.count, "coverage": part.share, "interval": part.interval()}
            return {**measured, "unbounded": unbounded}

        strata = {name: entry(part, self.unbounded[name]) for name, part in self.strata.items()}
        return {**entry(self.overall, sum(self.unbounded.values())), "strata": strata}


def kind_names(space: Space) -> tuple[str, ...]:
    """Names to index by kind, in which INFEASIBLE picks the last."""
    return (*space.kinds, "infeasible")


def check_coverage(
    predictor: RegionPredictor, log: Logs, rng: np.random.Generator | int = 0, step: int = 1
) -> Coverage:
    """The coverage of the regions `step` ahead, over every window of the log that long."""
    predictor.require_step(step)
    rng = np.random.default_rng(rng)
    windows = Windows.of(read_logs(log, predictor.system.spec), step)
    windows = windows.take(windows.lengths == step)
    if not len(windows):
        raise InputError(f"the log has no run of {step + 1} rows; check 'episode' and 't'")
    parts = []
    for chunk in windows.chunks(predictor.system, predictor.calibration.particles):
        batch = predictor.regions_from(predictor.forecast(chunk.inputs, rng))
        inside, kinds = batch.contains(chunk.outcomes[:, predictor.system.axes])
        thresholds = batch.thresholds[-1, kinds[-1], np.arange(len(chunk))]
        parts.append((inside[-1], kinds[-1], np.isinf(thresholds) & inside[-1]))
    return Coverage.tally(predictor.system.space, *map(np.concatenate, zip(*parts, strict=True)))
