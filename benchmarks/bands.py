"""The default bands beside the published form, an RNN and the linearised model.

exact: coverage and width, from starts that are known exactly, as in the paper
noisy: the same, with the quadrotor demo's sensor noise
speed: one check at a time, by us and by the published form
"""

import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

from benchmarks._band_baselines import eager_pipeline, linearised, recurrent, spectral_network
from benchmarks._band_coverage import holds, tube_holds
from benchmarks._common import parser, run_parts
from benchmarks._nodes import service
from benchmarks._timing import side_by_side
from capture_ros import srv
from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor, BandSettings, Checker
from capture_ros.bands.fitting import assemble, scaling_for, split, training_steps
from capture_ros.bands.model import Model, Spread
from capture_ros.bands.runs import Runs, time_grid
from capture_ros.bands.training import published, residual, spread
from capture_ros.conformal import Proportion
from capture_ros.nodes.convert import floats
from capture_ros.robots.lqr_quadrotor import system
from capture_ros.tasks import load_task
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.starts import StartSet
from capture_ros.trajectories.training import torch

_FINER = 10
_Rows = list[dict[str, Any]]


class Fitted(NamedTuple):
    """Calibrated `predictors` by name, the published `network`, and runs that none has seen."""

    predictors: dict[str, BandPredictor]
    network: published.SpectralNetwork
    tests: Runs
    training_seconds: float


def lasting(seconds: float) -> Callable[[int], float]:
    """The progress of training that ends after so many `seconds` of this process's own time."""
    began = time.process_time()
    return lambda step: (time.process_time() - began) / seconds


def score(predictor: BandPredictor, tests: Runs) -> dict[str, Any]:
    """The joint coverage of a `predictor` on the `tests`, and its normalised widths.

    The band's coverage is at the samples, and the tube's on a finer grid.
    """
    unit = predictor.scaling.unit
    sums = np.zeros(5)
    for runs in tests.chunks():
        bands = predictor.bands(runs.starts)
        fine = system.integrate(runs.paths[:, 0].copy(), system.gain(), _FINER)
        sizes = (
            (bands.upper - bands.lower) / unit,
            2 * bands.tube / unit,
            ((bands.mean - runs.paths) / unit) ** 2,
        )
        sums += [
            holds(bands, runs.paths).sum(),
            tube_holds(bands, fine).sum(),
            *(len(fine) * size.mean() for size in sizes),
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


def speed(options: Namespace) -> _Rows:
    """The time of one check by each pipeline, on one thread, fitted with the `options`' seed."""
    fitted = fit(load_task("lqr_quadrotor").black_box, options.seed, 1000, others=False)
    ours, theirs = (fitted.predictors[name] for name in ("default", "published, own CQR"))
    eager = eager_pipeline(fitted.network, theirs)
    starts = fitted.tests.starts
    gain = system.gain()
    assert np.allclose(eager(starts[0])[0], theirs.band(starts[0]).lower, atol=1e-3)

    def pipeline(predictor: BandPredictor) -> Callable[[Array], object]:
        checker = Checker(predictor)
        return lambda start: predictor.control_points(checker.check(start).band)

    def rates(now: float, state: Array) -> Array:
        out = np.empty(12)
        system.fill_rates(state, gain, out)
        return out

    node = service("trajectory_checker", srv.CheckTrajectory, "check", task="lqr_quadrotor")
    with node as (call, peak):
        times = side_by_side(
            {
                "ours": pipeline(ours),
                "published, in our runtime": pipeline(fitted.predictors["published"]),
                "published with its own CQR, in our runtime": pipeline(theirs),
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


def fit(black_box: BlackBox, seed: int, tests: int, others: bool = True) -> Fitted:
    """Fit every model on the same three splits. Those that train get the default's time.

    Args:
        black_box: The closed loop.
        seed: Repeats the rollouts.
        tests: How many more runs to keep for scoring.
        others: Whether to fit the RNN and the linearised model too.
    """
    rng = np.random.default_rng(seed)
    budget = BandSettings().budget
    starts = StartSet.of(black_box.spec, "")
    times = time_grid(black_box)
    training, held_out, fresh = (
        Runs.from_rollouts(black_box, starts, count, rng, RolloutCache(black_box))
        for count in (budget, budget // 2, tests)
    )
    for_mean, for_spread = split(training)
    scaling = scaling_for(starts, training)
    steps = training_steps(len(for_mean.starts))
    began = time.process_time()
    models: dict[str, Model] = {
        "default": residual.fit(for_mean, for_spread, scaling, times, steps, rng)
    }
    seconds = time.process_time() - began
    network = spectral_network(for_mean, scaling, times, lasting(seconds), rng)
    folded = network.folded(times)
    models["published"] = lambda scaled: folded(scaled)._replace(below=0.0, above=0.0)
    if others:
        models["RNN"] = recurrent(for_mean, scaling, lasting(seconds), rng)
        models["linearised"] = linearised(for_mean, scaling)

    def calibrated(model: Model, shape: Spread) -> BandPredictor:
        return assemble(black_box, starts, scaling, model, shape, for_spread, 0.05).calibrated(
            held_out
        )

    fitted = {
        name: calibrated(model, spread.scaled(model, for_spread, scaling, 1, rng))
        for name, model in models.items()
    }
    fitted["published, own CQR"] = calibrated(
        folded, spread.by_dimension(folded, for_spread, scaling)
    )
    return Fitted(fitted, network, fresh, seconds)


def _accuracy(black_box: BlackBox, options: Namespace) -> _Rows:
    predictors, _, tests, seconds = fit(black_box, options.seed, options.tests)
    cases = [(name, 0.05) for name in predictors] + [("default", 0.01), ("published", 0.01)]
    rows = [
        {"model": name, "alpha": alpha, **score(predictors[name].at_alpha(alpha), tests)}
        for name, alpha in cases
    ]
    ours = {row["alpha"]: row["width"] for row in rows if row["model"] == "default"}
    return [
        {**row, "times_ours": row["width"] / ours[row["alpha"]], "training_s": seconds}
        for row in rows
    ]


def exact(options: Namespace) -> _Rows:
    """Coverage and width on the paper's task as it is, with the `options`' seed and tests."""
    return _accuracy(load_task("lqr_quadrotor").black_box, options)


def noisy(options: Namespace) -> _Rows:
    """As `exact` with these `options`, but under the quadrotor demo's sensor noise."""
    # The two quadrotors have the same states in the same order, under other names.
    task = load_task("lqr_quadrotor")
    levels = load_task("quadrotor").spec.noise_levels
    noise = dict(zip(task.spec.state, levels.tolist(), strict=True))
    task = replace(task, spec=task.spec.model_copy(update={"noise": noise}))
    return _accuracy(task.black_box, options)


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--tests", type=int, default=5000)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        run_parts(line, [exact, noisy, speed])
