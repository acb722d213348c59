"""Tuning three knobs of each contender, with the same number of trials for all.

A fall is too rare to compare settings one by one. So every trial has settings of its own, and a
smooth surface is fitted to them all.
"""

import json
from itertools import product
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
_RESAMPLES = 20
_LOSS = 150.0  # seconds that a failed trial counts as
_BRUSH = 5e-4  # a pass this close to a hole counts as a quarter of a fall


def _ranges(name: str) -> dict[str, tuple[float, float]]:
    """The weights of risk and of speed, and the contender's own third knob."""
    contender, speed = CONTENDERS[name], (200.0, 1800.0)
    if contender.method == "capture":
        return {"risk": (10.0, 100.0), "speed": speed, "discount": (0.9, 1.0)}
    if contender.method == "one-step":
        return {"risk": (2.0, 100.0), "speed": speed, "alpha": (0.002, 0.05)}
    if contender.hard:
        return {"risk": (0.2, 10.0), "speed": speed, "margin": (0.002, 0.012)}
    return {"risk": (2.0, 60.0), "speed": speed, "margin": (0.004, 0.02)}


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
    """The place with the least expected seconds, from a surface for time and one for losses.

    Each is a mean over resamples of the trials, which counts against places that few were near.
    """
    grid, rng = np.array([*product(np.linspace(-1, 1, 11), repeat=3)]), np.random.default_rng(0)
    terms, cost = PolynomialFeatures(2, include_bias=False).fit(places), 0.0
    own = np.array([[course == other for other in dict.fromkeys(courses)] for course in courses])
    known = np.hstack([terms.transform(places), own])
    wanted = np.hstack([terms.transform(grid), np.tile(own.mean(axis=0), (len(grid), 1))])
    done = np.maximum([one.done for one in results], 0.1)
    parts = (1.0, [one.seconds for one in results]), (_LOSS, [*map(_losses, results)])
    for (worth, values), _ in product(parts, range(_RESAMPLES)):
        surface = PoissonRegressor(alpha=0.02 * np.mean(values), max_iter=1000)
        surface.fit(known, values / done, done * rng.exponential(size=len(done)))
        cost += worth * surface.predict(wanted)
    return grid[np.argmin(cost)]


def tune(name: str, condition: str, count: int) -> Knobs:
    """Half of the trials cover the ranges, and the rest close in on the best so far."""
    pool, centre, width = fresh("hard", _FIRST, _BOARDS), np.zeros(3), 1.0
    courses, places, results = [], np.empty((0, 3)), []
    for stage in range(2):
        draws = centre + width * (2 * qmc.LatinHypercube(3, seed=stage).random(count // 2) - 1)
        trials = [
            Trial(pool[seed % _BOARDS], seed, name, _knobs(name, place), condition)
            for seed, place in enumerate(draws, len(places))
        ]
        results += attempt_all(trials, f"Tuning {name}, {condition}")
        courses, places = courses + [one.course for one in trials], np.vstack([places, draws])
        best, width = _best(places, results, courses), 0.6
        centre = best.clip(width - 1, 1 - width)
    return _knobs(name, best)


def tuned(name: str, condition: str = "nominal") -> Knobs:
    """What `tune` found."""
    return json.loads(TUNED.read_text())[condition][name]


def retune(name: str, condition: str, count: int) -> Knobs:
    """Tune, and keep the result."""
    found, kept = tune(name, condition, count), json.loads(TUNED.read_text())
    kept.setdefault(condition, {})[name] = found
    TUNED.write_text(json.dumps(kept, indent=1) + "\n")
    return found
