"""A learned step of the closed loop, which carries a start forward before the flow reads it.

A rollout has one outcome but hundreds of steps, so the step is often learned long before the
boundary is. A few steps on, the outcomes have parted, and the flow tells them apart easily.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numba import intp, prange

from capture_ros.arrays import Array, clamp, kernel, threaded_kernel
from capture_ros.lanes import WIDTH, load, store
from capture_ros.roa.manifold import Manifold, embed, exp_map, fill_states
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.layers import evaluate
from capture_ros.trajectories.network import Network

_MAX_COORDINATE = np.float32(12)  # on the manifold's lines, so that a poor model cannot overflow
_PATHS = 60  # in a block, whose layers' values then stay in the nearest cache
# Failed paths are dropped between stages, which are long enough to be worth a call to `failure`.
_STAGE = 2048  # steps of all the paths together
_LEAST_STEPS = 4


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
        network = self.network.panels
        points = manifold.points(states).repeat(count, axis=1)
        ends = np.empty((len(states) * count, len(points)))
        failed = np.zeros(len(ends), bool)
        alive = np.arange(len(ends))
        done = 0
        while done < steps and len(alive):
            noise = self.noise[done : done + max(_LEAST_STEPS, _STAGE // len(alive))]
            visited = np.empty((len(alive), len(noise), len(points)))
            advance = _advance if len(alive) > _PATHS else partial(_advance_block, 0)  # no thread
            advance(points, alive, network, self.scale, noise, *manifold.chart, visited)
            failures = black_box.has_failed(visited.reshape(-1, len(points)))
            alive = _survivors(alive, visited, failures, ends, failed)
            done += len(noise)
        return ends.reshape(-1, count, len(points)), failed.reshape(-1, count)


@kernel
def _survivors(alive: Array, visited: Array, failures: Array, ends: Array, failed: Array) -> Array:
    """Those of the paths `alive` that have no failure. `ends` and `failed` are brought up to date.

    `visited` is (paths, steps, d), and `failures` has an entry for each of its states.
    """
    steps = visited.shape[1]
    for i, path in enumerate(alive):
        step = 0
        while step < steps - 1 and not failures[i * steps + step]:
            step += 1
        failed[path] = failures[i * steps + step]
        for axis in range(ends.shape[1]):
            ends[path, axis] = visited[i, step, axis]
    return alive[~failed[alive]]


@kernel
def _without_repeats(features: Array) -> tuple[Array, Array]:
    """`features` (f, n) as rows, less those that equal the one before; and the row (n,) of each."""
    size, count = features.shape
    rows = np.empty((count, size), np.float32)
    places = np.empty(count, np.uint32)
    kept = 0
    for i in range(count):
        is_new = i == 0
        for column in range(size):
            rows[kept, column] = features[column, i]
            is_new |= features[column, i] != features[column, i - 1]
        kept += is_new
        places[i] = kept - 1
    return rows[:kept], places


@kernel
def _step(
    points: Array, network: tuple[Array, ...], scale: Array, noise: Array, shape: tuple[int, ...]
) -> Array:
    """The `points` (d, n) a period later, with so many errors of `noise` (tangents, n)."""
    inputs, places = _without_repeats(embed(points, shape))  # a start's paths begin as one
    outputs = evaluate(network, inputs)
    tangents, count = noise.shape
    errors = np.empty_like(noise)
    for row in range(tangents):
        for i in range(count):
            errors[row, i] = outputs[places[i], tangents + row]
    flat = errors.ravel()
    for i in range(0, len(flat), WIDTH):
        store(flat, (i,), math.exp(min(load(flat, (i,)), 1)))
    change = np.empty_like(noise)
    for row in range(tangents):
        for i in range(count):
            mean = outputs[places[i], row]
            change[row, i] = scale[row] * (mean + errors[row, i] * noise[row, i])
    points = exp_map(points, change, shape)
    for row in range(shape[0]):
        for i in range(count):
            points[row, i] = clamp(points[row, i], _MAX_COORDINATE)
    return points


@kernel
def _advance_block(
    first: int,
    points: Array,
    alive: Array,
    network: tuple[Array, ...],
    scale: Array,
    noise: Array,
    order: Array,
    centre: Array,
    units: Array,
    shape: tuple[int, ...],
    visited: Array,
) -> None:
    """Do the part of `_advance` that falls to one block of the paths, from the `first`."""
    paths = alive[first : first + _PATHS]
    steps, tangents, patterns = noise.shape
    own = np.empty((len(points), len(paths)), np.float32)
    for row, i in np.ndindex(own.shape):
        own[row, i] = points[row, paths[i]]
    shocks = np.empty((tangents, len(paths)), np.float32)
    for step in range(steps):
        for i, path in enumerate(paths):
            for row in range(tangents):
                shocks[row, i] = noise[step, row, path % patterns]
        own = _step(own, network, scale, shocks, shape)
        fill_states(own, order, centre, units, shape, visited[first : first + _PATHS, step])
    for row, i in np.ndindex(own.shape):
        points[row, paths[i]] = own[row, i]


@threaded_kernel
def _advance(
    points: Array,
    alive: Array,
    network: tuple[Array, ...],
    scale: Array,
    noise: Array,
    order: Array,
    centre: Array,
    units: Array,
    shape: tuple[int, ...],
    visited: Array,
) -> None:
    """Move the columns `alive` of `points` (d, n) through the steps of `noise`, in place.

    `visited` (alive, steps, d) is filled with their states, by a manifold's `chart`.
    """
    for block in prange(-(-len(alive) // _PATHS)):
        first = intp(block) * _PATHS
        _advance_block(
            first, points, alive, network, scale, noise, order, centre, units, shape, visited
        )
