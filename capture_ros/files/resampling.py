"""From topics at their own rates to rows one period apart."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals

_LONGEST_GAP = 1.5  # of the usual interval or the period, whichever is longer
_MOST_ROWS = 20_000_000


class Series(NamedTuple):
    """One name's finite `values` at rising `times`, in seconds."""

    times: Array
    values: Array

    def keeps(self, period: float) -> bool:
        """Whether its usual interval is this one."""
        return len(self.times) > 1 and abs(np.median(np.diff(self.times)) - period) < period / 20

    def longest_gap(self, period: float) -> float:
        """The longest interval that is not a dropout."""
        usual = float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0
        return _LONGEST_GAP * max(usual, period)


def _row_times(lead: Series, period: float) -> Array:
    """A grid for each unbroken stretch of the first state, or its own stamps at that very rate."""
    if lead.keeps(period):
        return lead.times
    breaks = np.flatnonzero(np.diff(lead.times) > lead.longest_gap(period))
    firsts, lasts = lead.times[[0, *breaks + 1]], lead.times[[*breaks, -1]]
    counts = ((lasts - firsts) / period + 1e-6).astype(int) + 1
    if counts.sum() > _MOST_ROWS:
        raise InputError(f"the bag lasts over {_MOST_ROWS:,} periods; check the task's period")
    return np.concatenate(
        [first + period * np.arange(count) for first, count in zip(firsts, counts, strict=True)]
    )


def resample(
    series: dict[str, Series], spec: Signals, times: Array | None = None
) -> dict[str, Array]:
    """Columns, with `t`. States are interpolated, and are NaN in a dropout. The rest are held.

    A command holds until the next, however long that takes, as many are sent only on a change.
    """
    times = _row_times(series[spec.state[0]], spec.period) if times is None else times
    columns, slack = {"t": times}, 1e-4 * spec.period
    for group in spec.quaternions:  # q and -q are one attitude, but their mean is none
        if len({len(series[name].times) for name in group}) == 1:
            turns = np.array([series[name].values for name in group])
            signs = np.cumprod(
                [1, *np.where((turns[:, 1:] * turns[:, :-1]).sum(axis=0) < 0, -1, 1)]
            )
            series = series | {
                name: series[name]._replace(values=row * signs)
                for name, row in zip(group, turns, strict=True)
            }
    for name, own in series.items():
        before = np.searchsorted(own.times, times + slack) - 1
        if name not in spec.state:
            columns[name] = np.where(before >= 0, own.values[before], np.nan)
            continue
        after = np.minimum(np.searchsorted(own.times, times - slack), len(own.times) - 1)
        known = (before >= 0) & (own.times[after] >= times - slack)
        known &= own.times[after] - own.times[before] <= own.longest_gap(spec.period)
        turning = np.array(name in spec.angles)
        values = np.interp(times, own.times, np.unwrap(own.values) if turning else own.values)
        values = np.where(before == after, own.values[before], wrap(values, turning))
        columns[name] = np.where(known, values, np.nan)
    return columns
