"""How a plan's time grows with its size, and how near it comes to the processor's limit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numba
import numpy as np
from numba import prange

from benchmarks._timing import side_by_side
from capture_ros.arrays import Array, threaded_kernel
from capture_ros.lanes import WIDTH, broadcast, reduce_max
from capture_ros.planning import Planner
from capture_ros.regions import RegionPredictor

_MULTIPLES = (1, 2, 4, 8)
_TURNS = 1_000_000
# Counted in the kernels, for a particle that is beside one wall. In each of four substeps: 26 to
# move, 39 to find the wall and 37 to bounce. Then 16 to contract, and 47 for means and scores.
_OPERATIONS = 4 * (26 + 39 + 37) + 16 + 47
Timed = Callable[[Planner], Callable[[int], object]]


def _resized(planner: Planner, axis: str, multiple: int) -> Planner:
    predictor = planner.predictor
    settings = planner.settings
    if axis == "particles":
        particles = multiple * predictor.calibration.particles
        calibration = replace(predictor.calibration, particles=particles)
        predictor = RegionPredictor(predictor.system, calibration, calibration)
    else:
        settings = settings.model_copy(update={axis: multiple * getattr(settings, axis)})
    return Planner(predictor, planner.problem, settings)


def scaling(planner: Planner, timed: Timed, moments: int) -> list[dict[str, Any]]:
    """Milliseconds at multiples of each of the `planner`'s sizes. An exponent of 1 is linear.

    `timed` makes a planner into a function of a moment's number, of which there are `moments`.
    """
    rows = []
    for axis in ("samples", "horizon", "particles"):
        plans = {f"x{factor}": timed(_resized(planner, axis, factor)) for factor in _MULTIPLES}
        timings = side_by_side(plans, [*range(moments)] * 3)
        times = {name: timing[0] for name, timing in timings.items()}
        exponent = np.polyfit(np.log(_MULTIPLES), np.log([*times.values()]), 1)[0]
        rows.append({"size": axis, **times, "exponent": float(exponent)})
    return rows


@threaded_kernel
def _churn(out: Array, factor: float) -> None:
    """Six operations a turn on each lane, in chains that do not wait for each other."""
    for thread in prange(len(out)):
        a = broadcast(out[thread])
        b = broadcast(out[thread] + 1)
        c = broadcast(out[thread] + 2)
        d = a + 3
        e = b + 3
        f = c + 3
        for _ in range(_TURNS):
            a = a * factor
            b = b * factor
            c = c * factor
            d = d + factor
            e = e + factor
            f = f + factor
        out[thread] = reduce_max(a + b + c + d + e + f)


def throughput(planner: Planner, timed: Timed, moments: int) -> list[dict[str, Any]]:
    """Particle-steps a second, beside those that the measured peak of operations would allow.

    `planner`, `timed` and `moments` are as for `scaling`.
    """
    settings = planner.settings
    threads = numba.get_num_threads()
    rows = []
    work = settings.samples * settings.horizon * planner.predictor.calibration.particles
    for cores in sorted({1, threads}):
        numba.set_num_threads(cores)
        plan = side_by_side({"": timed(planner)}, [*range(moments)] * 10)[""][0]
        churn = side_by_side({"": lambda out: _churn(out, 1.0)}, [np.ones(cores, np.float32)] * 50)
        peak = cores * _TURNS * 6 * WIDTH / churn[""][0] * 1e3
        ours = work / plan * 1e3
        limit = peak / _OPERATIONS
        rows.append(
            {
                "cores": cores,
                "ms": plan,
                "particle_steps_per_s": ours,
                "peak_operations_per_s": peak,
                "limit": limit,
                "share": ours / limit,
            }
        )
    return rows
