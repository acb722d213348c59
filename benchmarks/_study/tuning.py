"""Tuning three knobs of each contender, with the same number of trials for all.

A fall is too rare to compare settings one by one. So every trial has settings of its own, and a
smooth surface is fitted to them all.
"""

import json
from itertools import cycle, product
from pathlib import Path

import numpy as np
from scipy.special import expit
from scipy.stats import qmc
from sklearn.linear_model import PoissonRegressor
from sklearn.preprocessing import PolynomialFeatures

from benchmarks._study.boards import Course, fresh
from benchmarks._study.contenders import CONTENDERS, Knobs
from benchmarks._study.trials import Result, Trial, attempt_all
from capture_ros.tasks import Outcome

TUNED = Path(__file__).with_name("tuned.json")
_BOARDS, _FIRST = 12, 1  # seeds that no reported board has
_LOSS = 150.0  # seconds that a failed trial counts as
_BRUSH = 5e-4  # a pass this close to a hole counts as a quarter of a fall


def _ranges(name: str) -> dict[str, tuple[float, float]]:
    """The weights of risk and of speed, and the contender's own third knob."""
    contender, speed = CONTENDERS[name], (150.0, 2400.0)
    if contender.method == "capture":
        return {"risk": (6.0, 150.0), "speed": speed, "discount": (0.85, 1.0)}
    if contender.method == "one-step":
        return {"risk": (0.3, 30.0), "speed": speed, "alpha": (0.002, 0.1)}
    if contender.hard:
        return {"risk": (0.1, 10.0), "speed": speed, "margin": (0.002, 0.012)}
    return {"risk": (1.0, 60.0), "speed": speed, "margin": (0.004, 0.02)}


def _knobs(name: str, place: np.ndarray) -> Knobs:
    """From a place in [-1, 1]³, on logarithmic scales."""
    ranges = zip(_ranges(name).items(), (place + 1) / 2, strict=True)
    return {
        key: float(f"{low * (high / low) ** share:.3g}") for (key, (low, high)), share in ranges
    }


def _losses(result: Result) -> float:
    brushes = 0.5 * expit(1 - np.array(result.gaps) / _BRUSH).sum()
    return max(float(result.outcome != Outcome.SUCCESS), min(brushes, 1.0))


def _best(places: np.ndarray, results: list[Result], courses: list[Course]) -> np.ndarray:
    """The place with the least expected seconds, from a surface for time and one for losses."""
    grid = np.array([*product(np.linspace(-1, 1, 11), repeat=3)])
    terms, cost = PolynomialFeatures(2, include_bias=False).fit(places), 0.0
    own = np.array([[course == other for other in dict.fromkeys(courses)] for course in courses])
    known = np.hstack([terms.transform(places), own])
    wanted = np.hstack([terms.transform(grid), np.tile(own.mean(axis=0), (len(grid), 1))])
    done = np.maximum([one.done for one in results], 0.1)
    for worth, values in (
        (1.0, [one.seconds for one in results]),
        (_LOSS, [*map(_losses, results)]),
    ):
        surface = PoissonRegressor(alpha=0.005, max_iter=1000).fit(known, values / done, done)
        cost += worth * surface.predict(wanted)
    return grid[np.argmin(cost)]


def tune(name: str, condition: str, count: int) -> Knobs:
    """Half of the trials cover the ranges, and the rest close in on the best so far."""
    pool = fresh("hard", _FIRST, _BOARDS)
    courses = [course for course, _ in zip(cycle(pool), range(count), strict=False)]
    places, results = 2 * qmc.Halton(3, seed=0).random(count) - 1, []
    for rows in np.array_split(np.arange(count), 2):
        if results:
            places[rows] = (
                _best(places[: rows[0]], results, courses[: rows[0]]).clip(-0.5, 0.5)
                + places[rows] / 2
            )
        trials = [
            Trial(courses[row], row, name, _knobs(name, places[row]), condition) for row in rows
        ]
        results += attempt_all(trials, f"Tuning {name}, {condition}")
    return _knobs(name, _best(places, results, courses))


def tuned(name: str, condition: str = "nominal") -> Knobs:
    """What `tune` found."""
    return json.loads(TUNED.read_text())[condition][name]


def retune(name: str, condition: str, count: int) -> Knobs:
    """Tune, and keep the result."""
    found, kept = tune(name, condition, count), json.loads(TUNED.read_text())
    kept.setdefault(condition, {})[name] = found
    TUNED.write_text(json.dumps(kept, indent=1) + "\n")
    return found
