"""Recognising the model and space that a calibration was made for, by what they do.

A model's name or text says too little: it may move or gain a comment and stay the same, or
import a constant that changes.
"""

from collections.abc import Mapping

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.calibration import Calibration
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.memory import chunk_size
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_EACH_KIND, _MOST_PARTICLES = 48, 16
_AGREEMENT = 0.97  # of the space's probes
_TOLERANCE = 0.02  # of the score's scale
_NUDGE = 1e-5  # a relative change of the inputs that is well above any processor's rounding
_RERUNS, _SURPRISE = 11, 5.0  # for a model with noise of its own; in standard deviations


def _run(system: System, inputs: Inputs, count: int) -> Array:
    rng = np.random.default_rng(0)
    return Forecast.run(system, inputs, count, len(inputs.actions), rng).particles[:, system.axes]


def record_probes(
    system: System, windows: Windows, count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Run the model and the space on a few windows that end in each kind of stratum.

    Those with the least and greatest of each state and action are added, as limits show there.
    """
    windows, count = windows.sample(20_000, rng), min(count, _MOST_PARTICLES)
    steps = windows.first_steps()
    points = steps.outcomes[0, system.axes].T
    kinds = system.space.locate(points).kinds
    picks = [rng.permutation(np.flatnonzero(kinds == kind)) for kind in np.unique(kinds)]
    columns = np.vstack([steps.inputs.starts, steps.inputs.actions[0]])
    extremes = [columns.argmin(axis=1), columns.argmax(axis=1)]
    chosen = np.unique(np.concatenate([*(pick[:_EACH_KIND] for pick in picks), *extremes]))
    chosen = chosen[:: -(-len(chosen) // chunk_size(system, windows.steps, count))]
    inputs = windows.take(chosen).inputs
    return {
        **inputs._asdict(),
        "particles": _run(system, inputs, count),
        "points": points[chosen],
        "kinds": kinds[chosen],
    }


def changed_part(system: System, calibration: Calibration) -> str | None:
    """'model' or 'space', if it no longer does what it did when it was calibrated."""
    probes: Mapping[str, Array] = calibration.probes
    if (system.space.locate(probes["points"]).kinds == probes["kinds"]).mean() < _AGREEMENT:
        return "space"
    then, inputs = probes["particles"], Inputs(*(probes[name] for name in Inputs._fields))
    if not len(then):
        return None

    def offsets(inputs: Inputs) -> Array:
        """A new run's particles (H, c, L, n) from the stored ones, in units of the scale."""
        now, is_angle = _run(system, inputs, then.shape[2]), system.is_angle[system.axes]
        return wrap(now - then, is_angle[:, None, None]) / calibration.scale[:, :, None, None]

    now = offsets(inputs)
    moved = _differ(now, 0, _TOLERANCE)
    if not moved.any():
        return None
    if _differ(now, offsets(inputs), 0).any():
        stored = wrap(then - then[:, :, :1], system.is_angle[system.axes, None, None])
        stored = stored / calibration.scale[:, :, None, None]
        reruns = [stored + offsets(inputs) for _ in range(_RERUNS)]
        return "model" if _stands_out(np.array([stored, *reruns])) else None
    # An impact can magnify another processor's rounding, but it magnifies a nudge too.
    if moved.mean() <= 1 - _AGREEMENT:
        rng = np.random.default_rng(0)
        for _ in range(_RERUNS):
            nudged = Inputs(*(part * rng.normal(1, _NUDGE, part.shape) for part in inputs))
            moved &= ~_differ(now, offsets(nudged), _TOLERANCE / 2)
    return "model" if moved.any() else None


def _differ(first: Array, second: Array | float, tolerance: float) -> Array:
    """Whether the particles of each probe (n,) differ."""
    return np.logical_not((np.abs(first - second) <= tolerance).all(axis=(0, 1, 2)))


def _stands_out(runs: Array) -> bool:
    """Whether the first of `runs` (R, H, c, L, n) is unlike the rest, in its means or its spreads.

    If all are draws of one model, its rank among them is uniform for each probe.
    """
    means, variances = runs.mean(axis=3), runs.var(axis=3).sum(axis=(1, 2))
    strays = ((means - means.mean(axis=0)) ** 2).sum(axis=(1, 2))
    for values in (strays, variances):
        leads = (values[0] > values[1:] + _TOLERANCE**2).sum(axis=0)
        leads -= (values[1:] > values[0] + _TOLERANCE**2).sum(axis=0)
        deviation = np.sqrt(np.count_nonzero(leads) * len(runs) * (len(runs) + 1) / 3)
        if abs(leads.sum()) > _SURPRISE * deviation:
            return True
    return not np.isfinite(runs).all()
