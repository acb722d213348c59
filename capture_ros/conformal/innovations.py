"""The part of each error that the errors just before it did not foretell.

Errors that last a minute are few, but their innovations are nearly independent from step to step.
So a change in the robot shows in the innovations long before it shows in the coverage.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.conformal.autocorrelation import Lags
from capture_ros.conformal.e_process import BIN_EDGES

TESTED_SHARE = 0.1  # of the innovations: the largest, which a test bets on
_GAINS = 2.0 ** np.arange(-5, 1)
_MAX_EXCESS = 1.1  # of the mean innovation over the best gain's, for which a lower gain is taken
_MIN_COUNT = 200
_LIMIT_MARGIN = 4.0  # over the root of the effective sample size


@dataclass(frozen=True)
class Innovations:
    """How to forecast an error from those before it, and how far off that was in calibration.

    Attributes:
        gain: The weight of the latest error in the forecast, which is a moving average.
        limit: The largest norm of a forecast. An error beyond it stays a surprise while it lasts.
        quantiles: The rising norms of innovation at which a test's bins end.
        correlation_time: Of those norms, in steps.
    """

    gain: float
    limit: float
    quantiles: tuple[float, ...]
    correlation_time: float

    @classmethod
    def fit(cls, errors: Array, rows: Array, runs: Array, effective: float) -> "Innovations | None":
        """Calibrate on n steps, or return None if too few of them directly follow another.

        Args:
            errors: (n, c). Each step's outcome less its prediction.
            rows: (n,). Its row in the log.
            runs: (n,). The label of its unbroken run.
            effective: How many independent steps they are worth.
        """
        if len(rows) < _MIN_COUNT:
            return None
        follows = np.append(False, (np.diff(rows) == 1) & (runs[1:] == runs[:-1]))
        norms = np.array([_replay(errors, follows, gain) for gain in _GAINS])
        scored = ~np.isnan(norms[0, 0])
        if scored.sum() < _MIN_COUNT:
            return None
        # The lower the gain, the longer a jump in the errors stays in the innovations.
        means = norms[:, 0, scored].mean(axis=1)
        best = np.argmax(means <= _MAX_EXCESS * means.min())
        innovations, forecasts = norms[best][:, scored]
        quantiles = np.quantile(innovations, 1 - TESTED_SHARE * BIN_EDGES[::-1])
        bins = np.searchsorted(quantiles, innovations)
        return cls(
            float(_GAINS[best]),
            float(forecasts.max() * (1 + _LIMIT_MARGIN / np.sqrt(effective))),
            tuple(quantiles.tolist()),
            Lags(rows[scored]).correlation_time(bins).dense,
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Innovations":
        """From its fields by name. Raises ValueError if one is out of range."""
        gain, limit, time = (float(stored[name]) for name in ("gain", "limit", "correlation_time"))
        low, middle, high = map(float, stored["quantiles"])
        in_range = 0 < gain <= 1 and 0 <= limit < np.inf and 1 <= time < np.inf
        if not (in_range and 0 <= low <= middle <= high < np.inf):
            raise ValueError("its innovations are out of range")
        return cls(gain, limit, (low, middle, high), time)


class InnovationTracker:
    """Gives the p-value of each new error's innovation, by the calibrated `innovations`."""

    def __init__(self, innovations: Innovations) -> None:
        self._innovations = innovations
        self._p_values = [1.0, *(TESTED_SHARE * BIN_EDGES[::-1]).tolist()]
        self._forecast = np.empty(0)
        self._seen = 0
        self.p_value(np.array([np.nan]))  # loads the kernel, so that no step waits for it

    def begin_run(self) -> None:
        """Forget the errors so far."""
        self._seen = 0

    def p_value(self, error: Array) -> float:
        """Take the next `error` (c,). Its p-value is rounded up to a bin, and is 1 at a start."""
        if not self._seen:
            self._forecast = np.zeros(len(error))
        fitted = self._innovations
        norm, self._seen = _advance(self._forecast, self._seen, error, fitted.gain, fitted.limit)
        return self._p_values[sum(norm > quantile for quantile in fitted.quantiles)]


@kernel
def _norm(vector: Array) -> float:
    return float(np.sqrt((vector * vector).sum()))


@kernel
def _advance(
    forecast: Array, seen: int, error: Array, gain: float, limit: float
) -> tuple[float, int]:
    """Move the `forecast`, in place. Returns the innovation's norm, or NaN, and the new `seen`."""
    if not np.isfinite(error).all():
        return np.nan, 0
    innovation = error - forecast
    forecast += max(gain, 1 / (seen + 1)) * innovation
    if _norm(forecast) > limit:
        forecast *= limit / _norm(forecast)
    return _norm(innovation) if seen else np.nan, seen + 1


@kernel
def _replay(errors: Array, follows: Array, gain: float) -> Array:
    """The norms (2, n) of each step's innovation, and of the forecast after it."""
    norms = np.empty((2, len(errors)))
    forecast = np.zeros(errors.shape[1])
    seen = 0
    for step in range(len(errors)):
        norms[0, step], seen = _advance(forecast, seen * follows[step], errors[step], gain, np.inf)
        norms[1, step] = _norm(forecast)
    return norms
