"""A trained perceptron as plain arrays, evaluated without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from capture_ros.arrays import Array, kernel


@dataclass(frozen=True, eq=False)
class Network:
    """SiLU layers of `sizes`. `values` holds each one's weights (in, out), and then its biases."""

    sizes: Array
    values: Array

    @classmethod
    def of(cls, layers: Sequence[tuple[Array, Array]]) -> "Network":
        """From weights (in, out) and biases (out,)."""
        sizes = [len(layers[0][0]), *(len(biases) for _, biases in layers)]
        values = np.concatenate([part.ravel() for layer in layers for part in layer])
        return cls(np.array(sizes, np.int64), values.astype(np.float32))

    @classmethod
    def read(cls, arrays: Mapping[str, Array], inputs: int, outputs: int) -> "Network":
        """From a fitted file, checked, as the kernel does not check its indices."""
        sizes, values = arrays["sizes"].astype(np.int64), arrays["values"].astype(np.float32)
        agree = (sizes[0], sizes[-1], *values.shape) == (
            inputs,
            outputs,
            (sizes[:-1] + 1) @ sizes[1:],
        )
        if not (agree and len(sizes) > 1 and sizes.min() > 0 and np.isfinite(values).all()):
            raise ValueError("a network's arrays do not agree")
        return cls(sizes, values)

    def arrays(self) -> dict[str, Array]:
        """What a fitted file keeps."""
        return {"sizes": self.sizes, "values": self.values}

    @cached_property
    def layers(self) -> list[tuple[Array, Array]]:
        """Weights (in, out) and biases (out,), in double precision."""
        ends = np.cumsum((self.sizes[:-1] + 1) * self.sizes[1:])
        parts = zip(
            np.split(self.values.astype(float), ends[:-1]), pairwise(self.sizes), strict=True
        )
        return [(part[:-out].reshape(size, out), part[-out:]) for part, (size, out) in parts]

    def __call__(self, inputs: Array) -> Array:
        """The outputs (n, out) of `inputs` (n, in), in plain NumPy, which loads no compiler."""
        for weights, biases in self.layers[:-1]:
            half = (inputs @ weights + biases) / 2
            inputs = half + half * np.tanh(half)
        return inputs @ self.layers[-1][0] + self.layers[-1][1]

    def in_blocks(self, inputs: Array, block: int) -> Array:
        """The same, compiled. The result of a `block` of rows never depends on another's."""
        return _in_blocks(self.sizes, self.values, np.ascontiguousarray(inputs, np.float32), block)


@kernel
def _silu(value: Any) -> Any:
    """The exponential is (e^(x / 32))^32, from a series, because `exp` would not vectorise."""
    one, x = np.float32(1), min(max(-value, np.float32(-20)), np.float32(20)) / np.float32(32)
    power = one
    for inverse in (1 / 5, 1 / 4, 1 / 3, 1 / 2, 1.0):
        power = one + power * x * np.float32(inverse)
    for _ in range(5):
        power *= power
    return value / (one + power)


@kernel
def evaluate(sizes: Array, values: Array, inputs: Array) -> Array:
    """The outputs (n, out) of a few `inputs` (n, in)."""
    at, layer = 0, inputs
    for index in range(len(sizes) - 1):
        rows, columns = sizes[index], sizes[index + 1]
        layer = np.dot(layer, values[at : at + rows * columns].reshape(rows, columns))
        at += (rows + 1) * columns
        biases, hidden = values[at - columns : at], index < len(sizes) - 2
        for row in range(len(layer)):
            for i in range(columns):
                layer[row, i] += biases[i]
        if hidden:
            flat = layer.ravel()
            for i in range(len(flat)):
                flat[i] = _silu(flat[i])
    return layer


@kernel
def _in_blocks(sizes: Array, values: Array, inputs: Array, block: int) -> Array:
    out = np.empty((len(inputs), sizes[-1]), np.float32)
    for row in range(0, len(inputs), block):
        out[row : row + block] = evaluate(sizes, values, inputs[row : row + block])
    return out
