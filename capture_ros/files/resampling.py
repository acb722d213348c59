"""From topics at their own rates to rows one period apart."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals

_LONGEST_GAP = 1.5  # of the usual interval or the period, whichever is longer
_MAX_ROWS = 20_000_000


class Series(NamedTuple):
    """One name's finite `values` at rising `times`, in seconds."""

    times: Array
    values: Array

    @property
    def interval(self) -> float:
        """The median seconds between samples, or 0 for a single one."""
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0

    def has_period(self, period: float) -> bool:
        """Whether its usual interval is `period` seconds, to within 5%."""
        return abs(self.interval - period) < period / 20

    def longest_gap(self, period: float) -> float:
        """The most seconds between samples that are not a dropout, for rows `period` apart."""
        return _LONGEST_GAP * max(self.interval, period)


def _row_times(lead: Series, period: float) -> Array:
    """A grid for each unbroken stretch of the first state, or its own stamps at that very rate."""
    if lead.has_period(period):
        return lead.times
    breaks = np.flatnonzero(np.diff(lead.times) > lead.longest_gap(period))
    firsts = lead.times[[0, *breaks + 1]]
    lasts = lead.times[[*breaks, -1]]
    counts = ((lasts - firsts) / period + 1e-6).astype(int) + 1
    if counts.sum() > _MAX_ROWS:
        raise InputError(f"the bag lasts over {_MAX_ROWS:,} periods; check the task's period")
    return np.concatenate(
        [first + period * np.arange(count) for first, count in zip(firsts, counts, strict=True)]
    )


def resample(
    series: dict[str, Series], spec: Signals, times: Array | None = None
) -> dict[str, Array]:
    """Columns (n,) for each name, and for `t`.

    States are interpolated, and are NaN in a dropout. The rest are held until their next sample,
    however long that takes, as many commands are sent only on a change.

    Args:
        series: The samples of each name.
        spec: Says which names are states, angles and quaternions, and gives the period.
        times: The rows' seconds (n,). By default, they follow the first state's samples.

    Raises:
        InputError: There would be over 20 million rows.
    """
    if times is None:
        times = _row_times(series[spec.state[0]], spec.period)
    columns = {"t": times}
    slack = 1e-4 * spec.period
    for name, samples in _with_continuous_quaternions(series, spec).items():
        before = np.searchsorted(samples.times, times + slack) - 1
        known = before >= 0
        values = samples.values[before]
        if name in spec.state:
            after = np.searchsorted(samples.times, times - slack).clip(max=len(samples.times) - 1)
            known &= samples.times[after] >= times - slack
            known &= samples.times[after] - samples.times[before] <= samples.longest_gap(
                spec.period
            )
            is_angle = np.array(name in spec.angles)
            unwrapped = np.unwrap(samples.values) if is_angle else samples.values
            between = wrap(np.interp(times, samples.times, unwrapped), is_angle)
            values = np.where(before == after, values, between)
        columns[name] = np.where(known, values, np.nan)
    return columns


def _with_continuous_quaternions(series: dict[str, Series], spec: Signals) -> dict[str, Series]:
    """Without flips of sign: q and -q are one attitude, but their mean is none."""
    series = dict(series)
    for group in spec.quaternions:
        if len({len(series[name].times) for name in group}) == 1:
            components = np.array([series[name].values for name in group])
            flips = (components[:, 1:] * components[:, :-1]).sum(axis=0) < 0
            signs = np.cumprod([1, *np.where(flips, -1, 1)])
            for name in group:
                series[name] = Series(series[name].times, series[name].values * signs)
    return series
