"""Tuning three knobs of each contender, with the same number of trials for all.

A fall is too rare to compare settings one by one. So every trial has settings of its own, and is
pooled with its neighbours.
"""

import json
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import qmc

from benchmarks._study.boards import fresh
from benchmarks._study.contenders import CONTENDERS, Knobs
from benchmarks._study.trials import Result, Trial, attempt_all
from capture_ros.tasks import Outcome

TUNED = Path(__file__).with_name("tuned.json")
_BOARDS, _FIRST = 12, 1  # seeds that no reported board has
_NEAR = 0.4  # the width of a neighbourhood, where each range is [-1, 1]
_LOSS = 150.0  # seconds that a failed trial counts as
_BRUSH = 5e-4  # a pass this close to a hole counts as a quarter of a fall


def _ranges(name: str) -> dict[str, tuple[float, float]]:
    """The weights of risk and of speed, and the contender's own third knob."""
    contender, speed = CONTENDERS[name], (200.0, 1400.0)
    if contender.method == "capture":
        return {"risk": (8.0, 80.0), "speed": speed, "discount": (0.9, 1.0)}
    if contender.method == "one-step":
        return {"risk": (2.0, 100.0), "speed": speed, "alpha": (0.001, 0.05)}
    if contender.hard:
        return {"risk": (0.1, 5.0), "speed": speed, "margin": (0.002, 0.01)}
    return {"risk": (1.0, 30.0), "speed": speed, "margin": (0.004, 0.016)}


def _knobs(name: str, place: np.ndarray) -> Knobs:
    """From a place in [-1, 1]³, on logarithmic scales."""
    ranges = zip(_ranges(name).items(), (place + 1) / 2, strict=True)
    return {
        key: float(f"{low * (high / low) ** share:.3g}") for (key, (low, high)), share in ranges
    }


def _losses(result: Result) -> float:
    brushes = 0.5 * expit(1 - np.array(result.gaps) / _BRUSH).sum()
    return max(float(result.outcome != Outcome.SUCCESS), min(brushes, 1.0))


def _best(places: np.ndarray, results: list[Result]) -> np.ndarray:
    """The middle of the neighbourhood whose trials cost least, at one standard error more.

    A fitted surface would extrapolate, and favour bold corners that no trial had tried.
    """
    grid = np.array([*product(np.linspace(-1, 1, 11), repeat=3)])
    weights = softmax(-cdist(grid, places, "sqeuclidean") / (2 * _NEAR**2), axis=1)
    costs = np.array([one.seconds + _LOSS * _losses(one) for one in results])
    done = np.array([one.done for one in results])
    means = weights @ costs / (weights @ done)
    errors = np.std(costs - done * costs.sum() / done.sum()) * np.linalg.norm(weights, axis=1)
    return weights[np.argmin(means + errors / done.mean())] @ places


def tune(name: str, condition: str, count: int) -> Knobs:
    """Half of the trials cover the ranges, and the rest close in on the best so far."""
    pool, best, places, results = fresh("hard", _FIRST, _BOARDS), np.zeros(3), np.empty((0, 3)), []
    for stage, width in enumerate((1.0, 0.6)):
        draws = 2 * qmc.LatinHypercube(3, seed=stage).random(count // 2) - 1
        draws = best.clip(width - 1, 1 - width) + width * draws
        trials = [
            Trial(pool[seed % _BOARDS], seed, name, _knobs(name, place), condition)
            for seed, place in enumerate(draws, len(places))
        ]
        results += attempt_all(trials, f"Tuning {name}, {condition}")
        best = _best(places := np.vstack([places, draws]), results)
    return _knobs(name, best)


def tuned(name: str, condition: str = "nominal") -> Knobs:
    """What `tune` found. Behind a hold's check, our planner keeps its own knobs."""
    return json.loads(TUNED.read_text())[condition][name.removesuffix("+hold")]


def retune(name: str, condition: str, count: int) -> Knobs:
    """Tune, and keep the result."""
    found, kept = tune(name, condition, count), json.loads(TUNED.read_text())
    kept.setdefault(condition, {})[name] = found
    TUNED.write_text(json.dumps(kept, indent=1) + "\n")
    return found
