"""The default bands beside the published form, an RNN and the linearised model; and their speed."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

from benchmarks._band_baselines import eager_pipeline, linearised, recurrent
from benchmarks._common import parser, report
from benchmarks._nodes import service
from benchmarks._timing import side_by_side
from capture_ros import srv
from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor, BandSettings, Checker
from capture_ros.bands.fitting import assemble, scaling_for, split, training_steps
from capture_ros.bands.model import Model, Spread
from capture_ros.bands.runs import Runs, grid
from capture_ros.bands.training import published, residual, spread
from capture_ros.conformal import Proportion
from capture_ros.nodes.convert import floats
from capture_ros.tasks import load_task
from capture_ros.tasks.lqr_quadrotor import system
from capture_ros.trajectories.starts import StartSet
from capture_ros.trajectories.training import torch

_FINER = 10


def lasting(seconds: float) -> Callable[[int], float]:
    """Training that ends by the clock."""
    began = time.perf_counter()
    return lambda step: (time.perf_counter() - began) / seconds


def score(predictor: BandPredictor, tests: Runs) -> dict[str, Any]:
    """Joint coverage at the samples and, for the tube, on a finer grid; and normalised widths."""
    unit, sums, shares = predictor.scaling.unit, np.zeros(5), np.arange(_FINER)[:, None] / _FINER
    for runs in tests.chunks():
        band, fine = (
            predictor.bands(runs.starts),
            system.integrate(runs.starts, system.gain(), _FINER),
        )
        chords = band.mean[:, :-1, None] + shares * np.diff(band.mean, axis=1)[:, :, None]
        in_tube = np.abs(fine[:, :-1].reshape(chords.shape) - chords) <= band.tube[:, :, None]
        sizes = (
            (band.upper - band.lower) / unit,
            2 * band.tube / unit,
            ((band.mean - runs.paths) / unit) ** 2,
        )
        sums += [
            band.holds(runs.paths).sum(),
            in_tube.all(axis=(1, 2, 3)).sum(),
            *(len(fine) * one.mean() for one in sizes),
        ]
    count = len(tests.starts)
    coverage, fine_coverage, width, tube, mse = (sums / count).tolist()
    interval = Proportion(int(sums[0]), count).interval()
    return {
        "coverage": coverage,
        "interval": interval,
        "width": width,
        "tube_ratio": tube / width,
        "tube_fine_coverage": fine_coverage,
        "mse": mse,
    }


def speed(
    ours: BandPredictor, eager: Callable[[Array], object], starts: Array
) -> list[dict[str, Any]]:
    """One query at a time, on one thread."""
    checker, gain = Checker(ours), system.gain()

    def rates(now: float, state: Array) -> Array:
        system.fill_rates(state, gain, out := np.empty(12))
        return out

    with service("trajectory_checker", srv.CheckTrajectory, "check", task="lqr_quadrotor") as (
        call,
        peak,
    ):
        times = side_by_side(
            {
                "ours": lambda start: ours.control_points(checker.check(start).band),
                "published, eager torch and SciPy": eager,
                "ours, through the service": lambda start: call(state=floats(start)),
                "solve_ivp, the mean alone": lambda start: solve_ivp(
                    rates, (0, 2.5), start, t_eval=ours.times, rtol=1e-4
                ),
                "compiled RK4, the mean alone": lambda start: system.integrate(
                    start[None], gain, 1
                ),
            },
            starts,
        )
        memory = {"ours, through the service": peak()}
    return [
        {
            "pipeline": name,
            "median_ms": median,
            "p99_ms": p99,
            "times_ours": median / times["ours"][0],
            "node_mb": memory.get(name),
        }
        for name, (median, p99) in times.items()
    ]


def main(seed: int, tests: int) -> dict[str, Any]:
    """Every model gets the same three splits, and those that train get the default's time."""
    box, rng, budget = (
        load_task("lqr_quadrotor").black_box,
        np.random.default_rng(seed),
        BandSettings().budget,
    )
    starts, times = StartSet.of(box.spec, ""), grid(box)
    training, held_out, fresh = (
        Runs.rolled(box, starts, count, rng) for count in (budget, budget // 2, tests)
    )
    (first, second), scaling, began = (
        split(training),
        scaling_for(starts, training),
        time.perf_counter(),
    )
    models: dict[str, Model] = {
        "default": residual.fit(
            first, second, scaling, times, training_steps(len(first.starts)), rng
        )
    }
    seconds = time.perf_counter() - began
    network = published.fit(first, scaling, times, 0.05, lasting(seconds), rng)
    folded = network.folded(times)
    models["published"] = lambda scaled: folded(scaled)._replace(below=0.0, above=0.0)
    models |= {
        "RNN": recurrent(first, scaling, lasting(seconds), rng),
        "linearised": linearised(first, scaling),
    }

    def calibrated(model: Model, shape: Spread) -> BandPredictor:
        return assemble(box, starts, scaling, model, shape, second, 0.05).calibrated(held_out)

    fitted = {
        name: calibrated(model, spread.scaled(model, second, scaling, 1, rng))
        for name, model in models.items()
    }
    fitted["published, own CQR"] = calibrated(folded, spread.by_dimension(folded, second, scaling))
    cases = [(name, 0.05) for name in fitted] + [("default", 0.01), ("published", 0.01)]
    rows = [
        {"model": name, "alpha": alpha, **score(fitted[name].at_alpha(alpha), fresh)}
        for name, alpha in cases
    ]
    eager = eager_pipeline(network, fitted["published, own CQR"])
    assert np.allclose(
        eager(fresh.starts[0])[0],
        fitted["published, own CQR"].band(fresh.starts[0]).lower,
        atol=1e-3,
    )
    timed = speed(fitted["default"], eager, fresh.starts[:1000])
    return {
        "rows": rows,
        "speed": timed,
        "speedup": timed[1]["times_ours"],
        "training_s": seconds,
        "tests": tests,
        "seed": seed,
    }


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--tests", type=int, default=5000)
    options = line.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        report(main(options.seed, options.tests), options.json)
