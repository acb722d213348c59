"""A learned step of the closed loop, which carries a start forward before the flow reads it.

A rollout has one outcome but hundreds of steps, so the step is often learned long before the
boundary is. A few steps on, the outcomes have parted, and the flow tells them apart easily.
"""

from dataclasses import dataclass

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.roa.manifold import Manifold, embed, exp_map
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.network import Network, evaluate

_MAX_COORDINATE = 12.0  # on the manifold's lines, so that a poor model cannot overflow


@dataclass(frozen=True, eq=False)
class Lookahead:
    """A stochastic model of one period, which is rolled out on a few fixed paths of noise.

    Attributes:
        network: From a state's features, gives the step's tangent and the log of its own error.
        scale: The units (tangents,) of both.
        noise: The multiple of that error (steps, tangents, paths) that each path adds.
    """

    network: Network
    scale: Array
    noise: Array

    def reached(
        self, manifold: Manifold, black_box: BlackBox, states: Array
    ) -> tuple[Array, Array]:
        """Follow each path from `states` (n, d) on the `manifold`, until `black_box` says it fails.

        Returns:
            The states (n, paths, d) at which the paths end, and whether each has failed (n, paths).
        """
        steps, _, count = self.noise.shape
        points = _roll_out(
            manifold.points(states),
            self.network.sizes,
            self.network.values,
            self.scale,
            self.noise,
            manifold.shape,
        )
        visited = manifold.states(points)
        failures = black_box.has_failed(visited).reshape(-1, steps)
        failed = failures.any(axis=1)
        last_steps = np.where(failed, failures.argmax(axis=1), steps - 1)
        ends = visited[steps * np.arange(len(failures)) + last_steps]
        return ends.reshape(len(states), count, -1), failed.reshape(-1, count)


@kernel
def _roll_out_one(
    start: Array,
    sizes: Array,
    values: Array,
    scale: Array,
    noise: Array,
    shape: tuple[int, ...],
    out: Array,
) -> None:
    """Fill `out` (d, paths, steps) from one point `start` (d,)."""
    steps, tangents, paths = noise.shape
    change = np.empty_like(noise[0])
    points = start.repeat(paths).reshape(-1, paths)
    for step in range(steps):
        outputs = evaluate(sizes, values, embed(points, shape).T.copy())
        for row in range(tangents):
            for i in range(paths):
                error = np.exp(min(outputs[i, tangents + row], np.float32(1)))
                change[row, i] = scale[row] * (outputs[i, row] + error * noise[step, row, i])
        points = exp_map(points, change, shape)
        for row in range(len(start)):
            for i in range(paths):
                if row < shape[0]:
                    points[row, i] = min(max(points[row, i], -_MAX_COORDINATE), _MAX_COORDINATE)
                out[row, i, step] = points[row, i]


@threaded_kernel
def _roll_out(
    starts: Array, sizes: Array, values: Array, scale: Array, noise: Array, shape: tuple[int, ...]
) -> Array:
    """Every point (d, n paths steps) that the paths from `starts` (d, n) visit."""
    size, count = starts.shape
    steps, _, paths = noise.shape
    out = np.empty((size, count, paths, steps), np.float32)
    for i in prange(count):
        _roll_out_one(starts[:, i], sizes, values, scale, noise, shape, out[:, i])
    return out.reshape(size, -1)
