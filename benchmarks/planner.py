"""Our plan beside JAX's and pytorch_mppi's, with the same dynamics, cost, sizes and threads.

models:     three `@compiled` models and the learned one, against jitted JAX and pytorch_mppi;
            and the unicycle among obstacles, where all charge for the same calibrated regions
marble:     the labyrinth's compiled model, against pytorch_mppi eager and under torch.compile
puck:       a user's NumPy model, against the eager peer
growth:     the marble's plan with more samples, steps and particles
throughput: its particle-steps a second, beside the processor's peak

The process is held to as many cores as it has threads. To hold numba to AVX2, and not the peers:

    NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma ./run bench planner --parts marble
"""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from pytorch_mppi import MPPI

from benchmarks import _planner_scaling
from benchmarks._common import demo_settings, parser, run_parts
from benchmarks._planners.cases import ROBOTS, Case, Size
from benchmarks._puck_planners import puck_planners
from benchmarks._torch_marble import TorchMarble
from capture_ros.demo.loop import run_loop
from capture_ros.planning import Planner
from capture_ros.robots.labyrinth.board import TILT_LIMIT
from capture_ros.tasks import Mission
from capture_ros.tasks.first_use import calibrated

Moment = tuple[np.ndarray, np.ndarray]  # a state, and the action before it
_ROUNDS = 15
_MOMENTS = 30
_LEAD = 5
_AGREEMENT = 0.98
_Rows = list[dict[str, Any]]
_Timed = Callable[[int], object]  # makes the plan from the moment of this number


class Episode(NamedTuple):
    """The demo's planner, moments along a real run, and a way to time any planner at them."""

    planner: Planner
    mission: Mission
    moments: list[Moment]
    timed: Callable[[Planner], _Timed]


def peer_for(model: TorchMarble, compiled: bool) -> MPPI:
    """pytorch_mppi on the `model`, `compiled` or eager, sampling as widely as we do."""
    settings = model.settings
    peer = MPPI(
        model.dynamics,
        model.running_cost,
        sum(model.sizes),
        torch.eye(2) * (settings.noise * TILT_LIMIT) ** 2,
        num_samples=settings.samples,
        horizon=settings.horizon,
        lambda_=settings.temperature,
        u_max=torch.full((2,), TILT_LIMIT),
    )
    if compiled:
        peer.compile(fullgraph=True, dynamic=False)
    return peer


def agreement(planner: Planner, model: TorchMarble, peer: MPPI, moments: list[Moment]) -> float:
    """The share of the `peer`'s samples to which our `planner` gives the same cost, within 1%.

    The peer plans once on its `model` from each of the `moments`.
    """
    close = []
    torch.manual_seed(0)  # so that every peer is judged on the same samples
    peer.reset()
    for state, last in moments:
        peer.command(model.start(state, last))
        theirs = peer._compute_rollout_costs(peer.perturbed_action)[0].numpy()
        controls = np.ascontiguousarray(peer.perturbed_action.numpy().transpose(1, 2, 0))
        ours = planner.objective(state, last).evaluate(controls, np.random.default_rng(0)).totals
        close.append(np.isclose(theirs, ours, rtol=0.01, atol=0.01))
    return float(np.mean(close))


def milliseconds(plan: _Timed, warming: float) -> list[float]:
    """The time of a `plan` from each moment, after so many seconds of `warming` up."""
    warm = time.perf_counter() + warming
    while time.perf_counter() < warm:
        plan(0)
    times = []
    for index in range(_MOMENTS):
        began = time.perf_counter()
        plan(index)
        times.append(1e3 * (time.perf_counter() - began))
    return times


def race(plans: dict[str, _Timed], count: int = _ROUNDS, warming: float = 0.3) -> _Rows:
    """Time the `plans` in turn, for `count` rounds, each after `warming` up. The first is ours."""
    rounds = np.array(
        [[milliseconds(plan, warming) for plan in plans.values()] for _ in range(count)]
    )
    medians = np.median(rounds, axis=(0, 2))
    round_medians = np.median(rounds, axis=2)
    ratios = round_medians / round_medians[:, :1]
    return [
        {
            "planner": name,
            "median_ms": medians[index],
            "p99_ms": np.percentile(rounds[:, index], 99),
            "times_ours": medians[index] / medians[0],
            "over_the_rounds": (ratios[:, index].min(), ratios[:, index].max()),
            "plans": count * _MOMENTS,
            "threads": torch.get_num_threads(),
        }
        for index, name in enumerate(plans)
    ]


@cache
def _episode(maze: str, seed: int) -> Episode:
    settings = demo_settings("labyrinth", maze=maze, seed=seed, episodes=1)
    task = settings.plant.load_task()
    rng = np.random.default_rng(0)
    predictor = calibrated(task, "capture")
    mission = task.mission()
    run = run_loop(task, predictor, settings).episodes[0]
    steps = np.linspace(1, len(run.actions) - 1, _MOMENTS).astype(int)
    moments = [(run.states[step], run.actions[step - 1]) for step in steps]

    def timed(planner: Planner) -> _Timed:
        """A plan from each moment, which starts from the plans of the steps before it."""
        plans = [None] * len(steps)
        for back in range(_LEAD, 0, -1):
            before = (max(step - back, 0) for step in steps)
            plans = [
                planner.plan(run.states[at], rng, plan)
                for at, plan in zip(before, plans, strict=True)
            ]
        return lambda i: planner.plan(moments[i][0], rng, plans[i], moments[i][1])

    return Episode(Planner(predictor, mission.problem, settings.planner), mission, moments, timed)


def _prepare(options: Namespace) -> None:
    cores = sorted(os.sched_getaffinity(0))[-options.threads :]
    for thread in Path("/proc/self/task").iterdir():  # XLA has no other limit on its threads
        os.sched_setaffinity(int(thread.name), cores)
    numba.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    torch.manual_seed(options.seed)


def models(options: Namespace) -> _Rows:
    """Race the `options`' peers on each of its models, at each of its sizes."""
    from benchmarks._planners import contenders, jax_peer  # JAX needs Python 3.12

    _prepare(options)
    jax_peer.configure(options.threads)
    peers = {
        name: forms
        for name, forms in contenders.peers(options.threads).items()
        if any(word in name for word in options.peers)
    }
    rows = []
    for model, size in product(options.models, options.sizes):
        rng = np.random.default_rng(options.seed)
        case = Case.make(ROBOTS[model], size, _MOMENTS, rng)
        field = {"capture_ros": contenders.ours(case, rng)}
        field |= {name: contenders.fastest(case, name, make(case)) for name, make in peers.items()}
        timings = race({name: one.plan for name, one in field.items()}, options.rounds, 0.05)
        for row, (_, form, agree) in zip(timings, field.values(), strict=True):
            rows.append({"model": model, "size": str(size), **row, "agree": agree, "form": form})
        medians = ", ".join(f"{row['planner']} {row['median_ms']:.3g}" for row in timings)
        print(f"{model} at {size}, in ms: {medians}", file=sys.stderr)
    return rows


def marble(options: Namespace) -> _Rows:
    """Race both peers on the maze in the `options`.

    They get the fewest walls for each sample with which their costs still agree with ours.
    """
    _prepare(options)
    planner, mission, moments, timed = _episode(options.maze, options.seed)
    for near in range(2, 13):
        model = TorchMarble(planner, mission, near)
        if agreement(planner, model, peer_for(model, False), moments) >= _AGREEMENT + 0.001:
            break
    peers = {
        "pytorch_mppi eager": peer_for(model, False),
        "pytorch_mppi compiled": peer_for(model, True),
    }
    agreed = min(agreement(planner, model, peer, moments) for peer in peers.values())
    if agreed < _AGREEMENT:
        sys.exit(f"Only {agreed:.1%} of the costs agree, so the times would not compare.")
    starts = [model.start(*moment) for moment in moments]
    theirs = {name: lambda i, peer=peer: peer.command(starts[i]) for name, peer in peers.items()}
    rows = race({"capture_ros": timed(planner), **theirs})
    return [{**row, "costs_within_1_percent": agreed, "peer_walls": near} for row in rows]


def puck(options: Namespace) -> _Rows:
    """Race at the marble's sizes, with a distance cost, no hazards and the `options`' seed."""
    _prepare(options)
    return race(puck_planners(_MOMENTS, np.random.default_rng(options.seed)))


def growth(options: Namespace) -> _Rows:
    """Time our plan on the maze in the `options`, growing one size at a time."""
    _prepare(options)
    planner, _, _, timed = _episode(options.maze, options.seed)
    return _planner_scaling.scaling(planner, timed, _MOMENTS)


def throughput(options: Namespace) -> _Rows:
    """Measure on one core, and on as many as the `options` give threads."""
    _prepare(options)
    planner, _, _, timed = _episode(options.maze, options.seed)
    return _planner_scaling.throughput(planner, timed, _MOMENTS)


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--maze", default="medium")
    line.add_argument("--threads", type=int, default=numba.get_num_threads())
    line.add_argument("--models", nargs="+", choices=ROBOTS, default=list(ROBOTS))
    line.add_argument(
        "--sizes",
        nargs="+",
        type=Size.read,
        default=[Size.read("small"), Size.read("large")],
        help="small (256x20x8), large (2048x40x16), or SAMPLESxSTEPSxPARTICLES",
    )
    kinds = ["jax", "polynomial", "eager", "compiled"]
    line.add_argument("--peers", nargs="*", choices=kinds, default=kinds)
    line.add_argument("--rounds", type=int, default=5, help="of the models' race")
    run_parts(line, [models, marble, puck, growth, throughput])
