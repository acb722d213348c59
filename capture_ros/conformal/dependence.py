"""What a calibration knows of the dependence between its steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.conformal.autocorrelation import correlation_time


@dataclass(frozen=True)
class Dependence:
    """How long a robot's errors last.

    Attributes:
        inflation: How many of the calibration's steps are worth one independent step.
        correlation_time: The same for consecutive steps, as a monitor sees them.
    """

    inflation: float = 1.0
    correlation_time: float = 1.0

    @classmethod
    def estimate(
        cls,
        p_values: ArrayLike,
        rows: ArrayLike,
        runs: ArrayLike,
        alpha: float,
        ratios: ArrayLike | None = None,
    ) -> "Dependence":
        """Estimate it from n calibration steps, in the log's order.

        Args:
            p_values: (n,). Each step's conformal p-value in its own group.
            rows: (n,). Its row in the log. These rise, and may have gaps.
            runs: (n,). The label of its unbroken run.
            alpha: The miscoverage rate.
            ratios: (n,). Its score over its threshold at `alpha`, or NaN if that is infinite.
        """
        p_values = np.asarray(p_values, float)
        series = np.array([-np.log(p_values.clip(min=1 / (len(p_values) + 1))), p_values <= alpha])
        return cls(*correlation_time(series, np.asarray(rows)))

    def effective(self, count: float) -> float:
        """How many independent steps `count` steps like the calibration's are worth."""
        return max(count / self.inflation, min(count, 1.0))

    def as_json(self) -> dict[str, Any]:
        """All of it, for `from_json`."""
        return {"inflation": self.inflation, "correlation_time": self.correlation_time}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Dependence":
        """From what `as_json` gave. Raises ValueError for anything else."""
        try:
            times = float(stored["inflation"]), float(stored["correlation_time"])
        except (KeyError, TypeError) as error:
            raise ValueError("its dependence is incomplete") from error
        if not all(1 <= time < np.inf for time in times):
            raise ValueError("its correlation time is out of range")
        return cls(*times)


INDEPENDENT = Dependence()
