"""What a calibration knows of the dependence between its steps."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.conformal.autocorrelation import Lags
from capture_ros.conformal.innovations import Innovations

_MIN_SPEED_UP = 2.0  # of the correlation time, for the innovations to be worth a test


@dataclass(frozen=True)
class Dependence:
    """How long a robot's errors last.

    Attributes:
        inflation: How many of the calibration's steps are worth one independent step.
        correlation_time: The same for consecutive steps, as a monitor sees them.
        innovations: For a fast test of errors that last. None if they do not, or were not given.
    """

    inflation: float = 1.0
    correlation_time: float = 1.0
    innovations: Innovations | None = None

    @classmethod
    def estimate(
        cls,
        p_values: ArrayLike,
        rows: ArrayLike,
        runs: ArrayLike,
        alpha: float,
        errors: ArrayLike | None = None,
    ) -> "Dependence":
        """Estimate it from n calibration steps, in the log's order.

        An error may outlast its run, as after a dropout, so correlations are taken across runs too.

        Args:
            p_values: (n,). Each step's conformal p-value in its own group. NaN is left out.
            rows: (n,). Its row in the log. These rise, and may have gaps.
            runs: (n,). The label of its unbroken run.
            alpha: The miscoverage rate. The estimate serves for other rates too.
            errors: (n, c). Its outcome less its prediction, one step ahead. They are in a frame
                that stays fixed during a run, and in units that make their norm meaningful.

        Raises:
            ValueError: The errors are not a vector for each step.
        """
        if errors is not None and np.ndim(errors) != 2:
            raise ValueError(f"errors have shape {np.shape(errors)}; give signed vectors (n, c)")
        tested = ~np.isnan(p_values)
        p_values, rows, runs = (np.asarray(one)[tested] for one in (p_values, rows, runs))
        surprisals = -np.log(p_values.clip(min=1 / (len(p_values) + 1)))
        lags = Lags(rows)
        times = [lags.correlation_time(series) for series in (surprisals, p_values <= alpha)]
        if errors is None:
            return cls(*np.max(times, axis=0).tolist())
        vectors = np.ascontiguousarray(np.asarray(errors, float)[tested])
        times.append(lags.correlation_time(np.where(np.isfinite(vectors), vectors, 0), power=2))
        sampled, dense = np.max(times, axis=0).tolist()
        innovations = Innovations.fit(vectors, rows, runs, len(rows) / sampled)
        if innovations and dense < _MIN_SPEED_UP * innovations.correlation_time:
            innovations = None
        return cls(sampled, dense, innovations)

    def effective(self, count: float) -> float:
        """How many independent steps `count` steps like the calibration's are worth."""
        return max(count / self.inflation, min(count, 1.0))

    def as_json(self) -> dict[str, Any]:
        """All of it, for `from_json`."""
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Dependence":
        """From what `as_json` gave, as `stored`. Raises ValueError for anything else."""
        try:
            times = float(stored["inflation"]), float(stored["correlation_time"])
            fields = stored.get("innovations")
            innovations = None if fields is None else Innovations.from_json(fields)
        except (KeyError, TypeError, IndexError, OverflowError) as error:
            raise ValueError("its dependence is damaged") from error
        if not all(1 <= time < np.inf for time in times):
            raise ValueError("its correlation time is out of range")
        return cls(*times, innovations)


INDEPENDENT = Dependence()
