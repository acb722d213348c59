"""The conditional flow from noise to final states, as queries run it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.roa.manifold import Manifold, embed, moved
from capture_ros.trajectories.network import Network

SAMPLES, STEPS, WIDTH = 20, 8, 64


class Field(NamedTuple):
    """Two ReLU layers that give the tangent from a point on the way to its final state.

    Weights are (out, in). `times` (steps, width) is the first layer's bias at each step. The
    encoder adds a bias of its own to each layer, so that the start is read only once.
    """

    first: Array
    times: Array
    second: Array
    last: Array
    offset: Array


@dataclass(frozen=True, eq=False)
class Flow:
    """The `encoder` gives the field's two biases, and the logit of success. `noise` is (d, K).

    Every query starts from the same noise, so that a state always gets the same answer.
    """

    manifold: Manifold
    encoder: Network
    field: Field
    noise: Array

    def run(self, states: Array) -> tuple[Array, Array]:
        """K final points (d, n K), shared out among `states` (n, p, d), and logits (n, p)."""
        count, paths, size = states.shape
        codes = self.encoder.in_blocks(self.manifold.features(states.reshape(-1, size)), paths)
        codes = codes.reshape(count, paths, -1)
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
    (steps, width), count = times.shape, noise.shape[1]
    out = np.empty((len(noise), len(codes) * count), np.float32)
    hidden, deeper = np.empty((width, count), np.float32), np.empty((width, count), np.float32)
    paths, none = np.arange(count) * codes.shape[1] // count, np.zeros(width, np.float32)
    for index in range(len(codes)):
        points, code = noise, codes[index][paths].T.copy()
        for step in range(steps):
            np.dot(first, embed(points, shape), hidden)
            _rectify(hidden, code[:width], times[step])
            np.dot(second, hidden, deeper)
            _rectify(deeper, code[width:], none)
            tangents = np.dot(last, deeper)
            for row in range(len(tangents)):
                for i in range(count):
                    here = points[row, i] if row < shape[0] else np.float32(0)
                    tangents[row, i] = (tangents[row, i] + offset[row] - here) / (steps - step)
            points = moved(points, tangents, shape)
        out[:, index * count : (index + 1) * count] = points
    return out
