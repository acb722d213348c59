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
    predictor, settings = planner.predictor, planner.settings
    if axis == "particles":
        own = replace(predictor.calibration, particles=multiple * predictor.calibration.particles)
        predictor = RegionPredictor(predictor.system, own, own)
    else:
        settings = settings.model_copy(update={axis: multiple * getattr(settings, axis)})
    return Planner(predictor, planner.problem, settings)


def scaling(planner: Planner, timed: Timed, moments: int) -> list[dict[str, Any]]:
    """Milliseconds at multiples of each size. An exponent of 1 is linear growth."""
    rows = []
    for axis in ("samples", "horizon", "particles"):
        plans = {f"x{one}": timed(_resized(planner, axis, one)) for one in _MULTIPLES}
        times = {name: own[0] for name, own in side_by_side(plans, [*range(moments)] * 3).items()}
        exponent = np.polyfit(np.log(_MULTIPLES), np.log([*times.values()]), 1)[0]
        rows.append({"size": axis, **times, "exponent": float(exponent)})
    return rows


@threaded_kernel
def _churn(out: Array, factor: float) -> None:
    """Six operations a turn on each lane, in chains that do not wait for each other."""
    for thread in prange(len(out)):
        a, b, c = broadcast(out[thread]), broadcast(out[thread] + 1), broadcast(out[thread] + 2)
        d, e, f = a + 3, b + 3, c + 3
        for _ in range(_TURNS):
            a, b, c, d, e, f = (
                a * factor,
                b * factor,
                c * factor,
                d + factor,
                e + factor,
                f + factor,
            )
        out[thread] = reduce_max(a + b + c + d + e + f)


def throughput(planner: Planner, timed: Timed, moments: int) -> list[dict[str, Any]]:
    """Particle-steps a second, beside those that the measured peak of operations would allow."""
    settings, threads, rows = planner.settings, numba.get_num_threads(), []
    work = settings.samples * settings.horizon * planner.predictor.calibration.particles
    for cores in sorted({1, threads}):
        numba.set_num_threads(cores)
        plan = side_by_side({"": timed(planner)}, [*range(moments)] * 10)[""][0]
        churn = side_by_side({"": lambda out: _churn(out, 1.0)}, [np.ones(cores, np.float32)] * 50)
        peak = cores * _TURNS * 6 * WIDTH / churn[""][0] * 1e3
        ours, limit = work / plan * 1e3, peak / _OPERATIONS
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
