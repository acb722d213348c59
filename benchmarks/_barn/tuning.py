"""The rivals' settings, chosen on the tuning worlds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks._barn.methods import Method, Setup
from benchmarks._barn.runs import count, drive, once, run_all
from benchmarks._barn.worlds import TIME_LIMIT, World
from capture_ros.parallel import in_parallel

_HORIZONS = 0.6, 1.2, 1.7, 2.4, 3.3, 4.5, 6.0, 8.0, 11.0, 15.0
_SHARES = 1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.32, 0.25, 0.2, 0.15, 0.1

# Each ladder goes from the boldest setting to the most careful.
NAV2 = [
    [Method.of("nav2", horizon=one, min_points=points, padding=padding) for one in _HORIZONS]
    for points, padding in ((6, 0.01), (1, 0.01), (6, 0.04))
]
CAP = [[Method.of("alone", cap=share) for share in _SHARES]]


class _Trial(NamedTuple):
    """In order of merit: the touches beyond those allowed, and the mean seconds."""

    excess: int
    seconds: float
    method: Method


def tuned(
    setup: Setup,
    ladders: Sequence[Sequence[Method]],
    groups: Sequence[Sequence[str]],
    worlds: Sequence[World],
) -> list[Method]:
    """For each of `groups` of bases, the quickest setting that touches no more than the shield.

    A run that does not arrive counts as the time limit. If no setting is as safe, it is the safest
    of the ladders' last.
    """
    bases = list(dict.fromkeys(base for group in groups for base in group))
    shielded = run_all(setup, [(base, Method("shield")) for base in bases], worlds)
    touches = {base: count(runs, "touched") for base, runs in zip(bases, shielded, strict=True)}
    jobs = [
        (setup, ladder, group, worlds, sum(map(touches.get, group)))
        for group in groups
        for ladder in ladders
    ]
    trials = in_parallel(_climb, jobs, "Tuning")
    size = len(ladders)
    return [min(trials[first : first + size]).method for first in range(0, len(jobs), size)]


def _climb(
    setup: Setup,
    ladder: Sequence[Method],
    bases: Sequence[str],
    worlds: Sequence[World],
    allowed: int,
) -> _Trial:
    """Goes up until a safe setting is slower than the one before. On a late base it may not be."""
    places = [(base, world) for base in bases for world in worlds]
    best = None
    for method in ladder:
        must_finish = best is None and method == ladder[-1]
        seconds, touches = [], 0
        for place in list(places):
            run = once(drive, setup, place[0], method, place[1], setup.seed)
            seconds.append(run.seconds if run.end == "arrived" else TIME_LIMIT)
            if run.end == "touched":
                touches += 1
                places.remove(place)
                places.insert(0, place)  # where the next setting is likeliest to fail
            if touches > allowed and not must_finish:
                break
        else:
            trial = _Trial(max(touches - allowed, 0), float(np.mean(seconds)), method)
            if best and best < trial:
                break
            best = trial
    return best
