"""A learned step of the closed loop, which carries a start forward before the flow reads it.

A rollout has one outcome but hundreds of steps, so the step is often learned long before the
boundary is. A few steps on, the outcomes have parted, and the flow tells them apart easily.
"""

from dataclasses import dataclass

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.roa.manifold import Manifold, embed, moved
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.network import Network, evaluate

PATHS = 10
_FURTHEST = 12.0  # in the manifold's coordinates, so that a poor model cannot overflow


@dataclass(frozen=True, eq=False)
class Lookahead:
    """The `network` gives a step's tangent in units of `scale`, and the log of its own error.

    Each path adds that error times its fixed `noise` (steps, tangents, paths).
    """

    network: Network
    scale: Array
    noise: Array

    def reached(
        self, manifold: Manifold, black_box: BlackBox, states: Array
    ) -> tuple[Array, Array]:
        """Where the paths from `states` (n, d) get to (n, paths, d), and which have failed."""
        steps, _, count = self.noise.shape
        points = _roll(
            manifold.points(states),
            self.network.sizes,
            self.network.values,
            self.scale,
            self.noise,
            manifold.shape,
        )
        paths = manifold.states(points)
        failed = black_box.has_failed(paths).reshape(-1, steps)
        paths = paths.reshape(-1, steps, states.shape[1])
        stopped = failed.any(axis=1)
        ends = paths[np.arange(len(paths)), np.where(stopped, failed.argmax(axis=1), -1)]
        return ends.reshape(len(states), count, -1), stopped.reshape(-1, count)


@kernel
def _roll_one(
    start: Array,
    sizes: Array,
    values: Array,
    scale: Array,
    noise: Array,
    shape: tuple[int, ...],
    out: Array,
) -> None:
    (_, tangents, count), change = noise.shape, np.empty_like(noise[0])
    points = start.repeat(count).reshape(len(start), count)
    for step in range(len(noise)):
        outputs = evaluate(sizes, values, embed(points, shape).T.copy())
        for row in range(tangents):
            for i in range(count):
                error = np.exp(min(outputs[i, tangents + row], np.float32(1)))
                change[row, i] = scale[row] * (outputs[i, row] + error * noise[step, row, i])
        points = moved(points, change, shape)
        for row in range(len(start)):
            for i in range(count):
                if row < shape[0]:
                    points[row, i] = min(max(points[row, i], -_FURTHEST), _FURTHEST)
                out[row, i, step] = points[row, i]


@threaded_kernel
def _roll(
    starts: Array, sizes: Array, values: Array, scale: Array, noise: Array, shape: tuple[int, ...]
) -> Array:
    """Points (d, n paths steps)."""
    (size, samples), (steps, _, count) = starts.shape, noise.shape
    out = np.empty((size, samples, count, steps), np.float32)
    for sample in prange(samples):
        _roll_one(starts[:, sample], sizes, values, scale, noise, shape, out[:, sample])
    return out.reshape(size, -1)
