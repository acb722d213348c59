"""Our planner on `examples/puck`'s NumPy model, and pytorch_mppi on the same model in torch."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pytorch_mppi import MPPI

from benchmarks._steering import steer
from capture_ros.files.logs import Log
from capture_ros.planning import Planner, PlannerSettings
from capture_ros.regions import fit_regions
from capture_ros.regions.contraction import contraction
from capture_ros.sim import SimulatedRobot
from capture_ros.tasks import load_task

_TASK = Path(__file__).parents[1] / "examples/puck/task.yaml"
_SETTINGS = PlannerSettings(samples=768, horizon=22, temperature=0.005)
_PARTICLES = 8
_WINDOW = 3
_PUSH = 2.0
_PERIOD = 0.05
_NOISE = 0.3
_SIZE = torch.tensor([1.0, 0.6])[:, None]
_GOAL = torch.tensor([0.7, 0.3])


def _dynamics(states: torch.Tensor, actions: torch.Tensor, step: int = 0) -> torch.Tensor:
    """A state is a whole cloud (4 L,), which contracts as ours does, and draws fresh noise."""
    clouds = states.view(-1, 2, 2, _PARTICLES)
    if step >= _WINDOW:
        clouds = clouds.lerp(clouds.mean(dim=3, keepdim=True), contraction(_WINDOW))
    positions, velocities = clouds.unbind(1)
    pushes = actions[:, :, None] + _NOISE * torch.randn_like(velocities)
    velocities = velocities + _PERIOD * pushes
    free = positions + _PERIOD * velocities
    positions = torch.minimum(free.clamp(min=0), _SIZE)
    return torch.cat([positions, velocities * (free == positions)], dim=1).flatten(1)


def _distance(states: torch.Tensor, actions: torch.Tensor, step: int) -> torch.Tensor:
    means = states.view(-1, 4, _PARTICLES)[:, :2].mean(dim=2)
    return (means - _GOAL).norm(dim=1) / _SETTINGS.horizon


def puck_planners(
    moments: int, rng: np.random.Generator, distil: bool = False
) -> dict[str, Callable[[int], object]]:
    """Both planners, as functions that plan from the state of a given number.

    The states are the first `moments` of a run to the goal, drawn with `rng`. With `distil`, ours
    plans with the model's stand-in.
    """
    task = load_task(_TASK)
    regions = task.spec.regions.model_copy(update={"particles": _PARTICLES, "steps": _WINDOW})
    task = replace(task, spec=task.spec.model_copy(update={"regions": regions}))
    plant = task.plant()
    log = Log.from_episodes(plant.explore(rng) for _ in range(500))
    ours = Planner(
        fit_regions(task.system, log, rng, distil=distil), task.mission().problem, _SETTINGS
    )
    robot = SimulatedRobot(task, plant=plant)
    robot.reset(rng=rng)
    _, states, plans = steer(ours, robot, rng, lambda states: len(states) > moments)
    clouds = torch.tensor(np.repeat(states, _PARTICLES, axis=1), dtype=torch.float32)
    for state, cloud, plan in zip(states, clouds, plans, strict=False):
        pushes = np.tile(plan.action, (100, 1))
        theirs = _dynamics(cloud.repeat(100, 1), torch.tensor(pushes, dtype=torch.float32))
        expected = task.system.model.step(np.tile(state, (1, 100, 1)), pushes, _PARTICLES, rng)
        means = theirs.view(-1, 4, _PARTICLES).mean(dim=(0, 2))
        assert np.allclose(means[:2], expected.mean(axis=(0, 1))[:2], atol=3e-4)
    peer = MPPI(
        _dynamics,
        _distance,
        4 * _PARTICLES,
        torch.eye(2) * (_SETTINGS.noise * _PUSH) ** 2,
        num_samples=_SETTINGS.samples,
        horizon=_SETTINGS.horizon,
        lambda_=_SETTINGS.temperature,
        u_max=torch.full((2,), _PUSH),
        step_dependent_dynamics=True,
    )
    return {
        "capture_ros": lambda i: ours.plan(states[i], rng, plans[i]),
        "pytorch_mppi eager": lambda i: peer.command(clouds[i]),
    }
