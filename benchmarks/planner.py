"""Our plan beside pytorch_mppi's, with the same dynamics, cost, sizes and threads."""

import sys
import time
from collections.abc import Callable

import numba
import numpy as np
import torch
from pytorch_mppi import MPPI

from benchmarks._common import demo_settings, parser, report
from benchmarks._planner_scaling import scaling, throughput
from benchmarks._torch_marble import TorchMarble
from capture_ros.demo.calibrate import calibrated
from capture_ros.demo.loop import run_loop
from capture_ros.planning import Planner
from capture_ros.tasks.labyrinth.board import TILT_LIMIT

Moment = tuple[np.ndarray, np.ndarray]  # a state, and the action before it
_ROUNDS, _MOMENTS, _LEAD, _AGREEMENT = 15, 30, 5, 0.98


def peer_for(marble: TorchMarble, compiled: bool) -> MPPI:
    """pytorch_mppi, sampling as widely as we do."""
    settings = marble.settings
    peer = MPPI(
        marble.dynamics,
        marble.running_cost,
        sum(marble.sizes),
        torch.eye(2) * (settings.noise * TILT_LIMIT) ** 2,
        num_samples=settings.samples,
        horizon=settings.horizon,
        lambda_=settings.temperature,
        u_max=torch.full((2,), TILT_LIMIT),
    )
    if compiled:
        peer.compile(fullgraph=True, dynamic=False)
    return peer


def agreement(planner: Planner, marble: TorchMarble, peer: MPPI, moments: list[Moment]) -> float:
    """The share of the peer's own samples to which we give the same cost, within 1%."""
    weights = np.array([planner.settings.weights[name] for name in planner.terms])
    close = []
    torch.manual_seed(0)  # so that every peer is judged on the same samples
    peer.reset()
    for state, last in moments:
        peer.command(marble.start(state, last))
        theirs = peer._compute_rollout_costs(peer.perturbed_action)[0].numpy()
        controls = np.ascontiguousarray(peer.perturbed_action.numpy().transpose(1, 2, 0))
        ours = weights @ planner.evaluate(state, last, controls, np.random.default_rng(0))[1]
        close.append(np.isclose(theirs, ours, rtol=0.01, atol=0.01))
    return float(np.mean(close))


def milliseconds(plan: Callable[[int], object]) -> list[float]:
    """The time of a plan from each moment, after an equal time of warming up."""
    warm = time.perf_counter() + 0.3
    while time.perf_counter() < warm:
        plan(0)
    times = []
    for index in range(_MOMENTS):
        began = time.perf_counter()
        plan(index)
        times.append(1e3 * (time.perf_counter() - began))
    return times


def main() -> None:
    """Time all three in turn, for several rounds, from states along a real episode."""
    line = parser(__doc__)
    line.add_argument("--maze", default="medium")
    line.add_argument("--threads", type=int, default=numba.get_num_threads())
    options = line.parse_args()
    settings = demo_settings("labyrinth", maze=options.maze, seed=options.seed, episodes=1)
    task = settings.plant.load_task()
    predictor, mission = calibrated(task, "capture"), task.mission()
    run = run_loop(task, predictor, settings).episodes[0]
    steps = np.linspace(1, len(run.actions) - 1, _MOMENTS).astype(int)
    moments = [(run.states[step], run.actions[step - 1]) for step in steps]
    numba.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    torch.manual_seed(options.seed)
    planner, rng = Planner(predictor, mission.problem, settings.planner), np.random.default_rng(0)

    # The peer gets the fewest walls for each sample with which its costs still agree.
    for near in range(2, 13):
        marble = TorchMarble(planner, mission, near)
        if agreement(planner, marble, peer_for(marble, False), moments) >= _AGREEMENT + 0.001:
            break
    peers = {
        "pytorch_mppi eager": peer_for(marble, False),
        "pytorch_mppi compiled": peer_for(marble, True),
    }
    agreed = min(agreement(planner, marble, peer, moments) for peer in peers.values())
    starts = [marble.start(*moment) for moment in moments]

    def timed(own: Planner) -> Callable[[int], object]:
        """A plan from each moment, which starts from the plans of the steps before it."""
        plans = [None] * len(steps)
        for back in range(_LEAD, 0, -1):
            before = (max(step - back, 0) for step in steps)
            plans = [
                own.plan(run.states[at], rng, plan) for at, plan in zip(before, plans, strict=True)
            ]
        return lambda i: own.plan(moments[i][0], rng, plans[i], moments[i][1])

    contenders = {"capture_ros": timed(planner)}
    contenders |= {
        name: lambda i, peer=peer: peer.command(starts[i]) for name, peer in peers.items()
    }
    rounds = np.array(
        [[milliseconds(plan) for plan in contenders.values()] for _ in range(_ROUNDS)]
    )
    medians, each = np.median(rounds, axis=(0, 2)), np.median(rounds, axis=2)
    ratios = each[:, 1:].min(axis=1) / each[:, 0]
    rows = [
        {"planner": name, "median_ms": median, "p99_ms": np.percentile(rounds[:, index], 99)}
        for index, (name, median) in enumerate(zip(contenders, medians, strict=True))
    ]
    result = {
        "rows": rows,
        "speedup": medians[1:].min() / medians[0],
        "speedup_range": (ratios.min(), ratios.max()),
        "costs_agree": agreed >= _AGREEMENT,
        "share_of_costs_within_1_percent": agreed,
        "plans": _ROUNDS * _MOMENTS,
        "samples": settings.planner.samples,
        "horizon": settings.planner.horizon,
        "particles": predictor.calibration.particles,
        "peer_walls": near,
        "threads": options.threads,
        "scaling": scaling(planner, timed, _MOMENTS),
        "throughput": throughput(planner, timed, _MOMENTS),
    }
    report(result, options.json)
    sys.exit(0 if result["costs_agree"] else "The costs disagree, so the times do not compare.")


if __name__ == "__main__":
    main()
