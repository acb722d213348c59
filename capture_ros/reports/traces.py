"""Telling the logs that a fit used from new ones, by the rows that its file keeps."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.reports.inputs import Input
from capture_ros.reports.wording import listed, plural

_OVER_CHANCE = 3  # times as many kept rows as a log of repeating rows would hold anyway
_EXPECTED = 4  # kept rows, for their absence to mean something
_MOST_NAMED = 3


class Origin(Enum):
    """Whether a fit used a log."""

    USED = "The fit used it, or a part of it, so it is no test."
    NEW = "New: the fitted file has no trace of it."
    UNTOLD = "The fitted file cannot tell whether the fit used it."


def origin_of(rows: Array, kept: Array, fitted: float) -> Origin:
    """Where a log's `rows` (n, d) come from. The file `kept` some (k, d) of about `fitted` rows."""
    if not (rows.size and kept.size):
        return Origin.UNTOLD
    seen = Counter(map(bytes, _rounded(rows)))
    found = len(seen.keys() & map(bytes, _rounded(kept)))
    by_chance = _OVER_CHANCE * sum(count for count in seen.values() if count > 1) / len(rows)
    if found > by_chance * len(kept):
        return Origin.USED
    is_telling = by_chance < 1 and len(kept) * len(rows) >= _EXPECTED * fitted
    return Origin.NEW if is_telling else Origin.UNTOLD


def _rounded(rows: Array) -> Array:
    """So that a log is known again in another format."""
    return np.ascontiguousarray(rows, np.float32) + np.float32(0)


class Traced(NamedTuple):
    """A log that was read from a `source`: its `entry` on the page, its `data` and its `origin`."""

    entry: Input
    source: Any
    data: Any
    origin: Origin


class Sorted(NamedTuple):
    """Logs that are `new`, and that were `used`; their `entries`, and `remarks` for a headline."""

    new: list[Traced]
    used: list[Traced]
    entries: list[Input]
    remarks: list[str]

    @classmethod
    def of(cls, logs: Sequence[Traced]) -> "Sorted":
        """Sort `logs`. One that cannot be told counts as used if it came with one that was."""
        used, untold = (
            [log for log in logs if log.origin is origin] for origin in (Origin.USED, Origin.UNTOLD)
        )
        remarks = [f"The fit used {_named(used)}, which is no test of it."] if used else []
        if untold:
            taken = (
                "no test, like the rest" if used else "new, on the word of whoever made this page"
            )
            remarks.append(
                f"The fitted file cannot tell whether the fit used {_named(untold)}. "
                f"That is taken as {taken}."
            )
        not_new = (Origin.USED, Origin.UNTOLD) if used else ()
        return cls(
            [log for log in logs if log.origin not in not_new],
            [log for log in logs if log.origin in not_new],
            [log.entry._replace(note=f"{log.entry.note}. {log.origin.value}") for log in logs],
            remarks,
        )


def _named(logs: list[Traced]) -> str:
    if len(logs) > _MOST_NAMED:
        return plural(len(logs), "log")
    return listed(log.entry.name if log.entry.digests else "the log" for log in logs)
