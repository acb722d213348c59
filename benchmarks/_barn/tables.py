"""Columns that sum up runs. Intervals are 95%."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks._barn.runs import Run, count
from benchmarks._barn.stops import Stop
from benchmarks._common import mean_interval
from capture_ros.conformal import Proportion


def share(hits: Sequence[bool]) -> str:
    """How many of `hits` are true, with an exact interval."""
    total = int(sum(hits))
    return f"{total}: {Proportion(total, len(hits))}"


def ends(runs: Sequence[Run], *names: str) -> dict[str, str]:
    """The share of `runs` with each end in `names`."""
    return {name: share([run.end == name for run in runs]) for name in names}


def scores(runs: Sequence[Run]) -> dict[str, Any]:
    """How `runs` ended, their BARN score, and the seconds of those that arrived."""
    score, interval = mean_interval([run.score for run in runs])
    seconds, _ = mean_interval([run.seconds for run in runs if run.end == "arrived"])
    outcomes = ends(runs, "arrived", "touched", "stuck")
    return {**outcomes, "score": score, "interval": interval, "seconds": seconds}


def beside(runs: Sequence[Run], shielded: Sequence[Run]) -> dict[str, Any]:
    """Times where both `runs` and their pairs in `shielded` arrive, and what the shield adds."""
    both = [
        (run.seconds, ours.seconds)
        for run, ours in zip(runs, shielded, strict=True)
        if run.end == ours.end == "arrived"
    ]
    seconds, _ = mean_interval([theirs for theirs, _ in both])
    added, interval = mean_interval(
        [100 * (ours - theirs) / seconds for theirs, ours in both if seconds]
    )
    return {
        "both arrive": len(both),
        "seconds": seconds,
        "shield adds %": added,
        "interval": interval,
    }


def alarms(runs: Sequence[Run], change: float) -> dict[str, Any]:
    """The alarms and touches of `runs` whose floor changes after `change` seconds, or at inf."""
    early = [run for run in runs if run.alarm < change]
    alarmed = [run for run in runs if change <= run.alarm < math.inf]
    delays = [run.alarm - change for run in alarmed]
    return {
        "runs": len(runs),
        "false alarms": len(early),
        "alarms": len(alarmed),
        "delay s, quartiles": tuple(np.percentile(delays, [25, 75]).tolist()) if delays else None,
        "touched with no alarm": count([run for run in runs if run.alarm == math.inf], "touched"),
        "touched after one": share([run.end == "touched" for run in early + alarmed]),
        "of those, not yet stopping": count([run for run in runs if run.drove_on], "touched"),
        "stuck": count(runs, "stuck"),
    }


def coverage(stops: Sequence[Stop]) -> dict[str, Any]:
    """How often the tube held `stops`, and the median and 90th percentile of its size."""
    row: dict[str, Any] = {
        "odometry inside": share([stop.odometry_inside for stop in stops]),
        "true body inside": share([stop.body_inside for stop in stops]),
    }
    for name in ("distance", "along", "across"):
        sizes = [getattr(stop, name) for stop in stops]
        row[f"{name} m"] = tuple(np.percentile(sizes, [50, 90]).tolist()) if sizes else None
    return row
