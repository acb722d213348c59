"""The marble's cost terms, apart from its risk. Each is a mean over a rollout's steps: (n,)."""

import numpy as np

from capture_ros.arrays import Array, kernel, squared_norm
from capture_ros.planning import Rollouts
from capture_ros.robots.labyrinth.board import GRAVITY, TILT_X, TILT_Y, VX, VY, X, Y
from capture_ros.robots.labyrinth.route import interpolate


def speed(rollouts: Rollouts) -> Array:
    """The mean square of the marble's speed in each of `rollouts`, in (m/s)²."""
    return _mean_square(rollouts.forecast.path[1:], VX, VY)


def effort(rollouts: Rollouts) -> Array:
    """The mean square of the motors' speeds in each of `rollouts`, in (rad/s)²."""
    return _mean_square(rollouts.forecast.actions, 0, 1)


def impact(rollouts: Rollouts) -> Array:
    """The mean square of the walls' change to the velocity in a step of `rollouts`, in (m/s)².

    A hard impact is costly because its outcome is hard to predict.
    """
    system = rollouts.forecast.system
    rolling = system.model.parameters.get("rolling")
    tilt_gain = (rolling.value if rolling else 1.0) * GRAVITY * system.spec.period / 2
    return _mean_square_impulse(rollouts.forecast.path, np.float32(tilt_gain))


@kernel
def _mean_square_impulse(path: Array, tilt_gain: np.float32) -> Array:
    totals = np.zeros(path.shape[2], np.float32)
    for step in range(1, len(path)):
        before = path[step - 1]
        after = path[step]
        for velocity, tilt in ((VX, TILT_X), (VY, TILT_Y)):
            for i in range(len(totals)):
                free = before[velocity, i] + tilt_gain * (before[tilt, i] + after[tilt, i])
                totals[i] += (after[velocity, i] - free) ** 2
    return totals / np.float32(len(path) - 1)


@kernel
def _mean_square(values: Array, first: int, second: int) -> Array:
    totals = np.zeros(values.shape[2], np.float32)
    for step in range(len(values)):
        for i in range(len(totals)):
            totals[i] += squared_norm(values[step, first, i], values[step, second, i])
    return totals / np.float32(len(values))


@kernel
def mean_route_change(path: Array, clear: Array, grid: Array, cell: float) -> Array:
    """The mean change (n,) in the cost-to-go since the start, which all n rollouts share.

    Args:
        path: (T + 1, 6, n). The start, and the state after each step.
        clear: (n,). After so many steps, a rollout's cost-to-go stops changing.
        grid: A `Route`'s cost-to-go.
        cell: The grid's spacing, in metres.
    """
    start = interpolate(grid, cell, path[0, X, 0], path[0, Y, 0])
    changes = np.zeros(len(clear), np.float32)
    totals = changes.copy()
    for step in range(1, len(path)):
        for i in range(len(clear)):
            change = interpolate(grid, cell, path[step, X, i], path[step, Y, i]) - start
            changes[i] = change if step <= clear[i] else changes[i]
            totals[i] += changes[i]
    return totals / np.float32(len(path) - 1)
