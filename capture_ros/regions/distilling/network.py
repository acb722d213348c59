"""The stand-in's networks: their inputs, their kernel, and their training in NumPy.

A table is (rows, WIDTH), with a sample in each lane.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, clamp, kernel
from capture_ros.lanes import WIDTH, aligned, fill, load, spill, store
from capture_ros.networks import dense, smooth_relu
from capture_ros.regions.distilling.soap import descend_turned

_LARGEST_INPUT = 1e3  # standard deviations, so that a rollout far out of range stays finite
_RATE = 0.015
Slopes = Callable[[Array], Array]
"""Gives the gradient (outputs, n) of each sample's loss, from a network's outputs."""


class Encoding(NamedTuple):
    """How some rows of values become F inputs.

    Attributes:
        plain: The rows that are taken as they are.
        angles: The rows that give a cosine and a sine each.
        scaling: (2, F). What is then subtracted, and what that is multiplied by.
    """

    plain: Array
    angles: Array
    scaling: Array

    @classmethod
    def fit(cls, values: Array, plain: Array, angles: Array) -> "Encoding":
        """The encoding that standardises the `plain` rows and the `angles` of `values` (k, n)."""
        turns = np.stack([np.cos(values[angles]), np.sin(values[angles])], axis=1)
        inputs = np.vstack([values[plain], turns.reshape(-1, values.shape[1])])
        scaling = [inputs.mean(axis=1), 1 / deviations(inputs)]
        return cls(plain, angles, np.array(scaling, np.float32))


def deviations(values: Array) -> Array:
    """The standard deviation of each row of `values`; 1 where single precision would see none."""
    spread = values.std(axis=1)
    return np.where(spread > 1e-6 * np.abs(values).max(axis=1) + 1e-12, spread, 1.0)


class Network(NamedTuple):
    """Hidden layers of H units on F inputs. The last column of each matrix is its bias.

    Attributes:
        first: (H, F + 1).
        middle: (layers - 1, H, H + 1).
        last: (outputs, H + F + 1). It sees the last hidden layer, and then the inputs.
    """

    first: Array
    middle: Array
    last: Array

    @classmethod
    def random(
        cls, inputs: int, width: int, layers: int, outputs: int, rng: np.random.Generator
    ) -> "Network":
        """So many `inputs`, `layers` of a `width` drawn by `rng`, and `outputs` that are zero."""
        first = rng.normal(0, 1.5 / math.sqrt(inputs + 1), (width, inputs + 1))
        middle = rng.normal(0, 1.5 / math.sqrt(width + 1), (layers - 1, width, width + 1))
        last = np.zeros((outputs, width + inputs + 1))
        return cls(*(weights.astype(np.float32) for weights in (first, middle, last)))

    def scaled(self, units: Array) -> "Network":
        """This network, with its outputs multiplied by `units` (outputs,)."""
        return self._replace(last=(self.last * units[:, None]).astype(np.float32))

    def design(self, inputs: Array) -> Array:
        """What the last layer multiplies (H + F + 1, n), for `inputs` (F, n)."""
        return self._forward(inputs)[0][-1]

    def train(self, batch: Callable[[], tuple[Array, Slopes]], iterations: int, label: str) -> None:
        """Descend in place on `iterations` of a `batch`, under a progress bar with this `label`."""
        layers = [self.first, *self.middle, self.last]
        width = len(self.first)

        def gradient() -> list[Array]:
            inputs, loss_slopes = batch()
            seen, slopes = self._forward(inputs)
            back = loss_slopes(self.last @ seen[-1]) / inputs.shape[1]
            gradients = [back @ seen[-1].T]
            for layer in reversed(range(len(slopes))):
                back = (layers[layer + 1][:, :width].T @ back) * slopes[layer]
                gradients.append(back @ seen[layer].T)
            return gradients[::-1]

        descend_turned(layers, gradient, iterations, _RATE, label)

    def _forward(self, inputs: Array) -> tuple[list[Array], list[Array]]:
        """What each layer multiplies, and the slopes of each hidden layer's activations."""
        ones = np.ones((1, inputs.shape[1]), np.float32)
        seen = [np.vstack([inputs, ones])]
        slopes = []
        for weights in (self.first, *self.middle):
            hidden, slope = smooth_relu(weights @ seen[-1])
            seen.append(np.vstack([hidden, ones]))
            slopes.append(slope)
        seen[-1] = np.vstack([hidden, seen[0]])
        return seen, slopes


def robust_slopes(errors: Array, corner: float) -> Array:
    """The gradient of a loss that is the size of the `errors`, rounded within ±`corner`."""
    return errors / np.sqrt(errors * errors + corner * corner)


@kernel
def workspace(network: Network) -> tuple[Array, Array, Array]:
    """Tables for a `network`: all its layers, the inputs among those, and its outputs."""
    hidden = len(network.first) * (len(network.middle) + 1)
    layers = aligned((hidden + network.first.shape[1] - 1, WIDTH))
    return layers, layers[hidden:], aligned((len(network.last), WIDTH))


@kernel
def evaluate(network: Network, layers: Array, outputs: Array) -> None:
    """Run a `network` on the inputs at the end of `layers`, into `outputs`; see `workspace`."""
    width = len(network.first)
    last = width * len(network.middle)
    dense(network.first, layers[last + width :], layers, True)
    for layer in range(len(network.middle)):
        dense(network.middle[layer], layers[layer * width :], layers[(layer + 1) * width :], True)
    dense(network.last, layers[last:], outputs, False)


@kernel
def encode(encoding: Encoding, values: Array, inputs: Array) -> None:
    """Fill the first rows of the table `inputs` with the `encoding` of the table `values`."""
    plain, angles, scaling = encoding
    for row in range(len(plain)):
        store(inputs, (row,), load(values, (plain[row],)))
    for index in range(len(angles)):
        angle = load(values, (angles[index],))
        store(inputs, (len(plain) + 2 * index,), math.cos(angle))
        store(inputs, (len(plain) + 2 * index + 1,), math.sin(angle))
    for row in range(scaling.shape[1]):
        standard = (load(inputs, (row,)) - scaling[0, row]) * scaling[1, row]
        store(inputs, (row,), clamp(standard, _LARGEST_INPUT))


@kernel
def encoded(encoding: Encoding, values: Array) -> Array:
    """The `encoding` (F, n) of `values` (k, n), which are `single`."""
    out = np.empty((encoding.scaling.shape[1], values.shape[1]), np.float32)
    table = aligned((len(values), WIDTH))
    inputs = aligned((len(out), WIDTH))
    for first in range(0, values.shape[1], WIDTH):
        fill(table, values, first)
        encode(encoding, table, inputs)
        spill(inputs, out, first)
    return out
