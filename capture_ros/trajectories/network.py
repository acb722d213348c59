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
    """A multilayer perceptron with SiLU activations, and a linear last layer.

    Attributes:
        sizes: The widths of the input, of each hidden layer and of the output.
        values: Each layer's weights (in, out) and then its biases (out,), flat, in float32.
    """

    sizes: Array
    values: Array

    @classmethod
    def of(cls, layers: Sequence[tuple[Array, Array]]) -> "Network":
        """From `layers` of weights (in, out) and biases (out,)."""
        sizes = [len(layers[0][0]), *(len(biases) for _, biases in layers)]
        values = np.concatenate([part.ravel() for layer in layers for part in layer])
        return cls(np.array(sizes, np.int64), values.astype(np.float32))

    @classmethod
    def read(cls, arrays: Mapping[str, Array], inputs: int, outputs: int) -> "Network":
        """From a fitted file's `arrays`, checked, as the kernel does not check its indices.

        Raises ValueError unless they make a finite network with so many `inputs` and `outputs`.
        """
        sizes = arrays["sizes"].astype(np.int64)
        values = arrays["values"].astype(np.float32)
        count = (sizes[:-1] + 1) @ sizes[1:]
        agree = (sizes[0], sizes[-1], *values.shape) == (inputs, outputs, count)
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
        """The float32 outputs (n, out) of `inputs` (n, in), compiled, `block` rows at a time.

        A block's result never depends on the other blocks, even in its rounding.
        """
        return _in_blocks(self.sizes, self.values, np.ascontiguousarray(inputs, np.float32), block)


@kernel
def _silu(value: Any) -> Any:
    """The exponential is (e^(x / 32))^32, from a series, because `exp` would not vectorise."""
    one = np.float32(1)
    x = min(max(-value, np.float32(-20)), np.float32(20)) / np.float32(32)
    power = one
    for inverse in (1 / 5, 1 / 4, 1 / 3, 1 / 2, 1.0):
        power = one + power * x * np.float32(inverse)
    for _ in range(5):
        power *= power
    return value / (one + power)


@kernel
def evaluate(sizes: Array, values: Array, inputs: Array) -> Array:
    """The outputs (n, out) of a few float32 `inputs` (n, in).

    `sizes` and `values` are a `Network`'s.
    """
    end = 0
    layer = inputs
    for index in range(len(sizes) - 1):
        rows = sizes[index]
        columns = sizes[index + 1]
        layer = np.dot(layer, values[end : end + rows * columns].reshape(rows, columns))
        end += (rows + 1) * columns
        biases = values[end - columns : end]
        for row in range(len(layer)):
            for i in range(columns):
                layer[row, i] += biases[i]
        if index < len(sizes) - 2:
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
