"""Recognising the model and space that a calibration was made for, by their outputs.

A model's name or text says too little: it may move or gain a comment and stay the same, or
import a constant that changes.
"""

import math

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.calibration import Calibration
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.memory import chunk_size
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_PROBES_PER_KIND = 48
_MAX_PARTICLES = 16
_MIN_AGREEMENT = 0.97  # the fraction of the probes that must give the stored answer
_TOLERANCE = 0.02  # as a fraction of the score's scale
_PERTURBATION = 1e-5  # a relative change of the inputs, well above any processor's rounding
_RERUNS = 11
_MAX_Z_SCORE = 5.0  # for a model with a random generator of its own


def _particles(system: System, inputs: Inputs, count: int) -> Array:
    """The configurations (H, c, L, n) of an open-loop rollout with a fixed seed."""
    rng = np.random.default_rng(0)
    return Forecast.run(system, inputs, count, len(inputs.actions), rng).particles[:, system.axes]


def record_probes(
    system: System, windows: Windows, count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Run the model and the space of `system` on a few of `windows`, which `rng` picks.

    Some end their first step in each kind of stratum. Those with the extremes of each state and
    action are added, as limits show there.

    Returns:
        The fields of their `Inputs`; up to `count` "particles" for each; and their first outcomes'
        "points" and "kinds".
    """
    windows = windows.sample(20_000, rng)
    count = min(count, _MAX_PARTICLES)
    steps = windows.first_steps()
    points = steps.outcomes[0, system.axes].T
    kinds = system.space.locate(points).kinds
    by_kind = [
        rng.permutation(np.flatnonzero(kinds == kind))[:_PROBES_PER_KIND]
        for kind in np.unique(kinds)
    ]
    signals = np.vstack([steps.inputs.starts, steps.inputs.actions[0]])
    chosen = np.unique(np.concatenate([*by_kind, signals.argmin(axis=1), signals.argmax(axis=1)]))
    stride = math.ceil(len(chosen) / chunk_size(system, windows.steps, count))
    chosen = chosen[::stride]
    inputs = windows.take(chosen).inputs
    return {
        **inputs._asdict(),
        "particles": _particles(system, inputs, count),
        "points": points[chosen],
        "kinds": kinds[chosen],
    }


def changed_part(system: System, calibration: Calibration) -> str | None:
    """Which part of `system` fails the probes in `calibration`: "model", "space" or None."""
    probes = calibration.probes
    if (system.space.locate(probes["points"]).kinds == probes["kinds"]).mean() < _MIN_AGREEMENT:
        return "space"
    return "model" if len(probes["particles"]) and _model_changed(system, calibration) else None


def _model_changed(system: System, calibration: Calibration) -> bool:
    stored = calibration.probes["particles"]
    inputs = Inputs(*(calibration.probes[name] for name in Inputs._fields))

    def scaled(differences: Array) -> Array:
        is_angle = system.is_angle[system.axes, None, None]
        return wrap(differences, is_angle) / calibration.scale[:, :, None, None]

    def rerun(inputs: Inputs) -> Array:
        """A new run's particles (H, c, L, n) less the stored ones, in units of the scale."""
        return scaled(_particles(system, inputs, stored.shape[2]) - stored)

    offsets = rerun(inputs)
    moved = _exceeds(offsets, _TOLERANCE)
    if not moved.any():
        return False
    if _exceeds(offsets - rerun(inputs), 0).any():  # its noise does not come from the seed
        stored_run = scaled(stored - stored[:, :, :1])
        new_runs = [stored_run + rerun(inputs) for _ in range(_RERUNS)]
        return _first_is_outlier(np.array([stored_run, *new_runs]))
    # An impact can magnify another processor's rounding, but it magnifies a perturbation too.
    if moved.mean() <= 1 - _MIN_AGREEMENT:
        rng = np.random.default_rng(0)
        for _ in range(_RERUNS):
            perturbed = (field * rng.normal(1, _PERTURBATION, field.shape) for field in inputs)
            moved &= ~_exceeds(offsets - rerun(Inputs(*perturbed)), _TOLERANCE / 2)
    return bool(moved.any())


def _exceeds(offsets: Array, tolerance: float) -> Array:
    """Whether any of each probe's `offsets` (H, c, L, n) is NaN or beyond the tolerance: (n,)."""
    return np.logical_not((np.abs(offsets) <= tolerance).all(axis=(0, 1, 2)))


def _first_is_outlier(runs: Array) -> bool:
    """A rank test of whether the first of `runs` (R, H, c, L, n) differs in means or variances.

    If all are draws of one model, its rank among them is uniform for each probe.
    """
    means = runs.mean(axis=3)
    squared_biases = ((means - means.mean(axis=0)) ** 2).sum(axis=(1, 2))
    variances = runs.var(axis=3).sum(axis=(1, 2))
    for values in (squared_biases, variances):
        centred_ranks = (values[0] > values[1:] + _TOLERANCE**2).sum(axis=0)
        centred_ranks -= (values[1:] > values[0] + _TOLERANCE**2).sum(axis=0)
        deviation = np.sqrt(np.count_nonzero(centred_ranks) * len(runs) * (len(runs) + 1) / 3)
        if abs(centred_ranks.sum()) > _MAX_Z_SCORE * deviation:
            return True
    return not np.isfinite(runs).all()
