"""The conditional flow from noise to terminal states, as queries run it."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numba import intp, prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.lanes import WIDTH
from capture_ros.roa.manifold import Manifold, embed, exp_map
from capture_ros.trajectories.layers import LINEAR, RELU, as_panels, evaluate, layer
from capture_ros.trajectories.network import Network

_STARTS = 4  # in a block, whose layers' values then stay in the nearest cache


class VectorField(NamedTuple):
    """Two ReLU layers of width w that give the tangent from a point to its terminal state.

    On the manifold's lines, they give the terminal coordinate itself. The encoder adds a bias of
    its own to each layer, so that the start is read only once. All arrays are in single precision,
    and their names are keys of the fitted file.

    Attributes:
        first: The first layer's weights (w, features).
        times: Its bias (steps, w) at each step of the integration.
        second: The second layer's weights (w, w).
        last: The output's weights (tangents, w).
        offset: The output's bias (tangents,).
    """

    first: Array
    times: Array
    second: Array
    last: Array
    offset: Array


@dataclass(frozen=True, eq=False)
class Flow:
    """A rectified flow on a `manifold`, conditioned on the start.

    Attributes:
        encoder: From a start's features, gives the field's two biases and the logit of success.
        field: What is integrated.
        noise: The K points (d, K) that every query starts from, so that a state always gets the
            same answer.
    """

    manifold: Manifold
    encoder: Network
    field: VectorField
    noise: Array

    def run(self, states: Array) -> tuple[Array, Array]:
        """Sample the terminal states of n starts, given `states` (n, p, d) on p paths from each.

        Returns:
            K points of the manifold for each start (d, n K), shared out evenly among its paths;
            and each path's logit of success (n, p).
        """
        count, paths, size = states.shape
        manifold = self.manifold
        starts = manifold.points(states.reshape(-1, size))
        ends = np.empty((size, count * self.noise.shape[1]), np.float32)
        logits = np.empty((count, paths), np.float32)
        sample = _sample if count > _STARTS else partial(_sample_block, 0)  # no thread
        sample(starts, self.encoder.panels, *self._panels, self.noise, manifold.shape, ends, logits)
        return ends, logits

    @cached_property
    def _panels(self) -> tuple[tuple[Array, ...], Array, Array]:
        """The field's first layer at each step, and its other two."""
        first, times, second, last, offset = self.field
        return (
            tuple(as_panels(first.T, biases) for biases in times),
            as_panels(second.T, np.zeros(len(second))),
            as_panels(last.T, offset),
        )


@kernel
def _integrate(
    codes: Array,
    firsts: tuple[Array, ...],
    second: Array,
    last: Array,
    points: Array,
    shape: tuple[int, ...],
) -> Array:
    """Euler steps along geodesics. Each covers an equal share of the way that remains.

    `points` are (d, n), and `codes` (2, n, panels, WIDTH) their biases for the two layers.
    """
    tangents = np.empty((len(points) - shape[2], points.shape[1]), np.float32)
    for step in range(len(firsts)):
        hidden = layer(firsts[step], embed(points, shape).T.copy(), RELU, codes[0])
        aims = layer(last, layer(second, hidden, RELU, codes[1]), LINEAR)
        remaining = np.float32(len(firsts) - step)
        for row in range(len(tangents)):
            for i in range(len(aims)):
                here = points[row, i] if row < shape[0] else np.float32(0)
                tangents[row, i] = (aims[i, row] - here) / remaining
        points = exp_map(points, tangents, shape)
    return points


@kernel
def _sample_block(
    first: int,
    starts: Array,
    encoder: tuple[Array, ...],
    firsts: tuple[Array, ...],
    second: Array,
    last: Array,
    noise: Array,
    shape: tuple[int, ...],
    ends: Array,
    logits: Array,
) -> None:
    """Do the part of `_sample` that falls to one block of the starts, from the `first`."""
    size, samples = noise.shape
    paths = logits.shape[1]
    width = second.shape[1] - 1
    count = min(_STARTS, len(logits) - first)
    own = starts[:, first * paths : (first + count) * paths].copy()
    encoded = evaluate(encoder, embed(own, shape).T.copy())
    for i in range(count * paths):
        logits[first + i // paths, i % paths] = encoded[i, 2 * width]
    codes = np.zeros((2, count * samples, len(second), WIDTH), np.float32)
    units = codes.reshape(2, count * samples, -1)
    points = np.empty((size, count * samples), np.float32)
    for i in range(count * samples):
        path = i * paths // samples
        for row in range(size):
            points[row, i] = noise[row, i % samples]
        for side in range(2):
            biases = encoded[path, side * width :]
            for unit in range(width):
                units[side, i, unit] = biases[unit]
    points = _integrate(codes, firsts, second, last, points, shape)
    for row, i in np.ndindex(points.shape):
        ends[row, first * samples + i] = points[row, i]


@threaded_kernel
def _sample(
    starts: Array,
    encoder: tuple[Array, ...],
    firsts: tuple[Array, ...],
    second: Array,
    last: Array,
    noise: Array,
    shape: tuple[int, ...],
    ends: Array,
    logits: Array,
) -> None:
    """Fill `ends` (d, n K) and `logits` (n, p), from the points `starts` (d, n p)."""
    for block in prange(-(-len(logits) // _STARTS)):
        first = intp(block) * _STARTS
        _sample_block(first, starts, encoder, firsts, second, last, noise, shape, ends, logits)
