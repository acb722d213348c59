"""The quickest cap that finishes every tuning flight, by the cross-entropy method."""

import json
from pathlib import Path

import numpy as np

from benchmarks._flights.cap import Cap
from benchmarks._flights.cases import CASES, COURSES, VEHICLES
from benchmarks._flights.twin import Build, Flight, draw, steps_to_finish

TUNED = Path(__file__).with_name("tuned.json")
_SEED, _FLIGHTS = 0, 200
_ROUNDS, _TRIALS, _ELITE = 22, 40, 8
_GUESS = np.array(Cap(2.0, 0.35, 0.6, -0.1, 0.1, 0.3, 0.9, 0.0))  # the first round's mean
_SPREAD = np.array(Cap(0.4, 0.12, 0.25, 0.2, 0.25, 0.25, 0.4, 0.08))
_PLAIN_REACHES = np.arange(4, 0.5, -0.05)

Flights = list[tuple[Build, Flight]]


def _cost(cap: Cap, flights: Flights) -> float:
    """The steps that all the `flights` take; infinity if any fails."""
    total = 0.0
    for done, flight in enumerate(flights):
        if (steps := steps_to_finish(cap, *flight)) == np.inf:
            flights.insert(0, flights.pop(done))  # it will probably stop the next cap too
            return np.inf
        total += steps
    return total


def _plain(flights: Flights) -> Cap:
    """The longest plain cap that finishes them all, as a longer one is quicker."""
    caps = (Cap(round(float(reach), 2)) for reach in _PLAIN_REACHES)
    return next(cap for cap in caps if _cost(cap, flights) < np.inf)


def _with_tricks(plain: Cap, flights: Flights) -> Cap:
    rng = np.random.default_rng(_SEED)
    mean, covariance = _GUESS, np.diag(_SPREAD**2)
    elite = [(_cost(plain, flights), plain)]
    for _ in range(_ROUNDS):
        caps = map(Cap._make, rng.multivariate_normal(mean, covariance, _TRIALS).round(3).tolist())
        elite = sorted([*elite, *((_cost(cap, flights), cap) for cap in caps)])[:_ELITE]
        best = np.array([cap for _, cap in elite])  # of those that fail, the shortest caps
        # About the old mean, so that the search stays wide along the way that it is moving.
        covariance = 0.6 * covariance + 0.4 * (best - mean).T @ (best - mean) / _ELITE
        mean = best.mean(axis=0)
    return elite[0][1]


def tune() -> None:
    """Write each case's plain cap and its cap with tricks, and one of those for all cases."""
    drawn = {course: draw(course, _SEED, _FLIGHTS) for course in COURSES}
    groups = {}
    for case in CASES:
        build = Build.of(VEHICLES[case.vehicle])
        groups[str(case)] = [(build, flight) for flight in drawn[case.course]]
    groups["all"] = [flight for group in groups.values() for flight in group[: _FLIGHTS // 2]]
    tuned = {}
    for name, flights in groups.items():
        plain = _plain(flights)
        tuned[name] = {"plain": plain.reach, "tricks": _with_tricks(plain, flights)._asdict()}
    TUNED.write_text(json.dumps(tuned, indent=1) + "\n")
