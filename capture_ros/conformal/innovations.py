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
from capture_ros.conformal.e_process import BIN_EDGES, EProcess, plausible_rates

_TESTED_SHARE = 0.05  # of the innovations: the largest, which a test bets on
_TAIL_SHARES = _TESTED_SHARE * BIN_EDGES[::-1]
_GAINS = 2.0 ** np.arange(-5, 1)
_MAX_EXCESS = 2.0  # of the correlation time over the shortest, for which a lower gain is taken
_MIN_COUNT = 200
_LIMIT_MARGIN = 1.5  # over the root of the effective sample size


@dataclass(frozen=True)
class Innovations:
    """How to forecast an error from those before it, and how far off that was in calibration.

    Attributes:
        gain: The weight of the latest error in the forecast, which is a moving average.
        limit: The largest norm of a forecast. An error beyond it stays a surprise while it lasts.
        quantiles: The rising norms of innovation at which a test's bins end.
        correlation_time: Of those norms, in steps.
        count: How many of them there were.
    """

    gain: float
    limit: float
    quantiles: tuple[float, ...]
    correlation_time: float
    count: int

    @classmethod
    def fit(cls, errors: Array, rows: Array, runs: Array, effective: float) -> "Innovations | None":
        """Calibrate on n steps, or return None if too few of them directly follow another.

        Args:
            errors: (n, c). Each step's outcome less its prediction.
            rows: (n,). Its row in the log.
            runs: (n,). The label of its unbroken run.
            effective: How many independent steps they are worth.
        """
        follows = np.zeros(len(rows), bool)
        follows[1:] = (np.diff(rows) == 1) & (runs[1:] == runs[:-1])
        norms = np.array([_replay(errors, follows, gain) for gain in _GAINS])
        scored = ~np.isnan(norms[0, 0])
        if scored.sum() < _MIN_COUNT:
            return None
        lags = Lags(rows[scored])
        margin = 1 + _LIMIT_MARGIN / np.sqrt(effective)
        candidates = []
        for gain, (innovations, forecasts) in zip(_GAINS.tolist(), norms[..., scored], strict=True):
            quantiles = np.quantile(innovations, 1 - _TAIL_SHARES)
            time = lags.correlation_time(np.searchsorted(quantiles, innovations)).dense
            limit = float(margin * forecasts.max())
            candidates.append(cls(gain, limit, tuple(quantiles.tolist()), time, len(innovations)))
        # The lower the gain, the longer a jump in the errors stays in the innovations.
        shortest = min(one.correlation_time for one in candidates)
        return next(one for one in candidates if one.correlation_time <= _MAX_EXCESS * shortest)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Innovations":
        """From its `stored` fields by name. Raises ValueError if one is out of range."""
        gain, limit, time = (float(stored[name]) for name in ("gain", "limit", "correlation_time"))
        low, middle, high = map(float, stored["quantiles"])
        count = int(stored["count"])
        forecast_fits = 0 < gain <= 1 and 0 <= limit < np.inf
        norms_fit = 0 <= low <= middle <= high < np.inf and 1 <= time < np.inf
        if not (forecast_fits and norms_fit and 0 < count < 2**53):
            raise ValueError("its innovations are out of range")
        return cls(gain, limit, (low, middle, high), time, count)


class InnovationTest:
    """Evidence that steps miss too often, and at the same time have too large innovations.

    Either alone is normal. Errors that last give spells of misses, and innovations are large
    wherever the robot is noisy, which the regions may well allow for.

    Args:
        innovations: As they were calibrated.
        alpha: The miscoverage rate.
        risk: The share of calibrations that are too unlucky to allow for.
    """

    def __init__(self, innovations: Innovations, alpha: float, risk: float) -> None:
        self._innovations = innovations
        time = innovations.correlation_time
        rates = plausible_rates(_TESTED_SHARE, np.array([innovations.count / time]), risk)
        self._surprises = EProcess(_TESTED_SHARE, 1, rates, time)
        self._misses = EProcess(alpha, 1)
        self._p_values = [1.0, *_TAIL_SHARES.tolist()]
        self._forecast = np.empty(0)
        self._seen = 0
        self._surprise(np.array([np.nan]))  # loads the kernel, so that no step waits for it

    def begin_run(self) -> None:
        """Forget the errors so far, and keep the evidence."""
        self._seen = 0

    def add(self, p_value: float, error: Array) -> None:
        """Take a step's conformal `p_value`, and its `error` (c,)."""
        self._misses.add(p_value, 0)
        self._surprises.add(self._surprise(error), 0)

    @property
    def value(self) -> float:
        """The lesser e-value. It is valid if the null hypothesis of either holds."""
        return min(self._misses.value, self._surprises.value)

    @property
    def since_change_point(self) -> int:
        """The steps for which both have been growing."""
        return min(self._misses.since_change_point, self._surprises.since_change_point)

    def _surprise(self, error: Array) -> float:
        """The p-value of the next `error`'s innovation, rounded up to a bin. It is 1 at a start."""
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
