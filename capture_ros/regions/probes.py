"""Recognising the model and space that a calibration was made for, by what they do.

A model's name or text says too little: it may move or gain a comment and stay the same, or
import a constant that changes.
"""

from collections.abc import Mapping

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.calibration import Calibration
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_EACH_KIND = 48
_AGREEMENT = 0.97  # an impact can magnify another processor's rounding in a few probes
_TOLERANCE = 0.02  # of the score's scale


def _run(system: System, inputs: Inputs, count: int) -> Array:
    rng = np.random.default_rng(0)
    return Forecast.run(system, inputs, count, len(inputs.actions), rng).particles[:, system.axes]


def record_probes(
    system: System, windows: Windows, count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Run the model and the space on a few windows that end in each kind of stratum."""
    windows = windows.sample(20_000, rng)
    kinds = system.space.locate(windows.outcomes[0, system.axes].T).kinds
    picks = [rng.permutation(np.flatnonzero(kinds == kind)) for kind in np.unique(kinds)]
    chosen = np.concatenate([pick[:_EACH_KIND] for pick in picks])
    windows = windows.take(chosen)
    first, second = (_run(system, windows.inputs, count) for _ in range(2))
    return {
        **windows.inputs._asdict(),
        # A model that draws from some other generator than ours cannot be recognised.
        "particles": first if np.array_equal(first, second) else first[:0],
        "points": windows.outcomes[0, system.axes].T,
        "kinds": kinds[chosen],
    }


def changed_part(system: System, calibration: Calibration) -> str | None:
    """'model' or 'space', if it no longer does what it did when it was calibrated."""
    probes: Mapping[str, Array] = calibration.probes
    if (system.space.locate(probes["points"]).kinds == probes["kinds"]).mean() < _AGREEMENT:
        return "space"
    if not len(probes["particles"]):
        return None
    now = _run(system, Inputs(*(probes[name] for name in Inputs._fields)), calibration.particles)
    moved = np.abs(wrap(now - probes["particles"], system.is_angle[system.axes, None, None]))
    same = (moved <= _TOLERANCE * calibration.scale[:, :, None, None]).all(axis=(0, 1, 2))
    return None if same.mean() >= _AGREEMENT else "model"
