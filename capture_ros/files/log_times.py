"""A log's column of times, and whether its rows are one period apart."""

import re

import numpy as np
import pandas as pd

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.headings import TimeColumn
from capture_ros.files.tables import Table

_USUAL_UNITS = np.array([1, 1e-3, 1e-6, 1e-9])
_DURATION = re.compile(r"(-?\d+ days? \+?)?\d+:\d\d:\d\d(\.\d+)?")  # a time of day, or a time delta


def regular_intervals(table: Table, time: TimeColumn, period: float, within: Array) -> Array:
    """Whether each interval (n - 1,) of the column `time` in `table` is about `period` seconds.

    Raises InputError for a bad cell, or unless those `within` (n - 1,) episodes mostly are.
    """
    if ":" in str(table.column(time.heading).iloc[0]):
        intervals = np.diff(_clock_seconds(table, time.heading))
    else:
        intervals = np.diff(table.numbers([time.heading])[:, 0])
        intervals *= time.unit or _likely_unit(np.median(intervals[within]), period)
    regular = np.abs(intervals - period) < period / 2
    usual = np.median(intervals[within])
    if regular[within].mean() >= 0.25:
        usual = intervals[within & regular].mean()
    if abs(usual - period) > period / 10:
        raise InputError(
            f"{table.source}: column '{time.heading}' advances by {usual:.6g} s a row, but the "
            f"task's period is {period:g} s; give the time in seconds and in order, mend the "
            "period, or rename the column if it is not the time"
        )
    return regular


def _likely_unit(interval: float, period: float) -> float:
    """The seconds in whichever of s, ms, µs and ns brings `interval` nearest to the period.

    They are a thousand times apart, so a log at another rate is still refused.
    """
    if interval <= 0:
        return 1.0
    return _USUAL_UNITS[np.abs(np.log(interval * _USUAL_UNITS / period)).argmin()]


def _clock_seconds(table: Table, heading: str) -> Array:
    """Seconds (n,) from a column of ISO 8601 times, times of day or time deltas."""
    cells = table.column(heading)
    if _DURATION.fullmatch(cells.iloc[0]):
        times = pd.to_timedelta(cells, errors="coerce")
    else:
        times = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        mend = "give seconds or an ISO 8601 time, or rename the column if it is not the time"
        raise table.fault(int(times.isna().argmax()), heading, mend)
    return (times - times.iloc[0]).dt.total_seconds().to_numpy()
