"""The conditional flow from noise to terminal states, as queries run it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.roa.manifold import Manifold, embed, exp_map
from capture_ros.trajectories.network import Network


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
        features = self.manifold.features(states.reshape(-1, size))
        codes = self.encoder.in_blocks(features, paths).reshape(count, paths, -1)
        return _integrate(codes, *self.field, self.noise, self.manifold.shape), codes[..., -1]


@kernel
def _rectify(layer: Array, codes: Array, biases: Array) -> None:
    for unit in range(len(layer)):
        for i in range(layer.shape[1]):
            layer[unit, i] = max(layer[unit, i] + codes[unit, i] + biases[unit], np.float32(0))


@kernel
def _integrate(
    codes: Array,
    first: Array,
    times: Array,
    second: Array,
    last: Array,
    offset: Array,
    noise: Array,
    shape: tuple[int, ...],
) -> Array:
    """Euler steps along geodesics. Each covers an equal share of the way that remains."""
    steps, width = times.shape
    size, samples = noise.shape
    ends = np.empty((size, len(codes), samples), np.float32)
    hidden = np.empty((width, samples), np.float32)
    deeper = np.empty_like(hidden)
    sample_paths = np.arange(samples) * codes.shape[1] // samples
    no_bias = np.zeros(width, np.float32)
    for start in range(len(codes)):
        points = noise
        code = codes[start][sample_paths].T.copy()
        for step in range(steps):
            np.dot(first, embed(points, shape), hidden)
            _rectify(hidden, code[:width], times[step])
            np.dot(second, hidden, deeper)
            _rectify(deeper, code[width:], no_bias)
            tangents = np.dot(last, deeper)
            for row in range(len(tangents)):
                for i in range(samples):
                    here = points[row, i] if row < shape[0] else np.float32(0)
                    tangents[row, i] = (tangents[row, i] + offset[row] - here) / (steps - step)
            points = exp_map(points, tangents, shape)
        ends[:, start] = points
    return ends.reshape(size, -1)
