"""What a rollout of the marble costs, apart from its risk."""

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.planning import Rollouts
from capture_ros.robots.labyrinth.board import (
    GRAVITY,
    TILT_X,
    TILT_Y,
    VX,
    VY,
    X,
    Y,
)
from capture_ros.robots.labyrinth.route import interpolate


def speed(rollouts: Rollouts) -> Array:
    """The mean square of the marble's speed."""
    return _mean_square(rollouts.forecast.path[1:], VX, VY)


def effort(rollouts: Rollouts) -> Array:
    """The mean square of the motors' speeds."""
    return _mean_square(rollouts.forecast.actions, 0, 1)


def impact(rollouts: Rollouts) -> Array:
    """The mean square of what the walls do to the velocity in a step. Hard knocks go astray."""
    system = rollouts.forecast.system
    rolling = system.model.parameters.get("rolling")
    pull = (rolling.value if rolling else 1.0) * GRAVITY * system.spec.period / 2
    return _mean_knock(rollouts.forecast.path, np.float32(pull))


@kernel
def _mean_knock(path: Array, pull: np.float32) -> Array:
    totals = np.zeros(path.shape[2], np.float32)
    for step in range(1, len(path)):
        before, after = path[step - 1], path[step]
        for velocity, tilt in ((VX, TILT_X), (VY, TILT_Y)):
            for i in range(len(totals)):
                free = before[velocity, i] + pull * (before[tilt, i] + after[tilt, i])
                totals[i] += (after[velocity, i] - free) ** 2
    return totals / np.float32(len(path) - 1)


@kernel
def _mean_square(values: Array, first: int, second: int) -> Array:
    totals = np.zeros(values.shape[2], np.float32)
    for step in range(len(values)):
        for i in range(len(totals)):
            totals[i] += values[step, first, i] ** 2 + values[step, second, i] ** 2
    return totals / np.float32(len(values))


@kernel
def mean_gain(path: Array, clear: Array, grid: Array, cell: float) -> Array:
    """The mean change in a route's `grid` along each path, up to `clear` (n,) steps."""
    steps, samples = len(path) - 1, len(clear)
    start = interpolate(grid, cell, path[0, X, 0], path[0, Y, 0])
    gains, totals = np.zeros(samples, np.float32), np.zeros(samples, np.float32)
    for step in range(1, steps + 1):
        for i in range(samples):
            gain = interpolate(grid, cell, path[step, X, i], path[step, Y, i]) - start
            gains[i] = gain if step <= clear[i] else gains[i]
            totals[i] += gains[i]
    return totals / np.float32(steps)
