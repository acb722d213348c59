"""Many runs, on every core."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from benchmarks._barn.bases import BASES
from benchmarks._barn.cache import kept
from benchmarks._barn.episode import FIRST_TIME, run_episode
from benchmarks._barn.methods import Method, Pilot, Setup, fitted_file
from benchmarks._barn.worlds import World
from capture_ros.parallel import in_parallel

_Result = TypeVar("_Result")


class Run(NamedTuple):
    """An `Outcome`, with its world's number, and the seconds to the first alarm or inf.

    It `drove_on` if it was sent anything but the stop from then on.
    """

    world: int
    end: str
    seconds: float
    score: float
    alarm: float = math.inf
    drove_on: bool = False


def drive(setup: Setup, base: str, method: Method, world: World, seed: int) -> Run:
    """One run."""
    pilot = Pilot(setup, base, method, world, seed)
    end, seconds, score, _ = run_episode(BASES[base], world, pilot, seed, setup.conditions)
    alarm = pilot.alarm_at - FIRST_TIME, pilot.driven_at >= pilot.alarm_at
    return Run(world.number, end, seconds, score, *alarm)


def once(
    trial: Callable[..., _Result], setup: Setup, base: str, method: Method, world: World, seed: int
) -> _Result:
    """What `trial` gives for the other arguments, from the cache if it is there."""
    fit = (setup.product, setup.seed, setup.stops, setup.alpha) if method.is_ours else ()
    place = world.number, world.length, world.course.discs.tobytes()
    key = trial.__name__, setup.simulators, fit, setup.conditions, base, method, place, seed
    return kept(setup.cache, key, lambda: trial(setup, base, method, world, seed))


def run_all(
    setup: Setup,
    entries: Sequence[tuple[str, Method]],
    worlds: Sequence[World],
    repeats: int = 1,
    trial: Callable[..., _Result] = drive,
) -> list[list[_Result]]:
    """For each base and method in `entries`, what `trial` gives in each world, for each seed."""
    ours = dict.fromkeys(base for base, method in entries if method.is_ours)
    if ours:
        in_parallel(fitted_file, [(setup, base) for base in ours], "Fitting")
    places = [(world, setup.seed + repeat) for repeat in range(repeats) for world in worlds]
    jobs = [(trial, setup, *entry, *place) for entry in entries for place in places]
    results = in_parallel(once, jobs, "Driving")
    return [results[first : first + len(places)] for first in range(0, len(jobs), len(places))]


def count(runs: Sequence[Run], end: str) -> int:
    """How many of `runs` had this `end`."""
    return sum(run.end == end for run in runs)
