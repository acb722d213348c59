"""A trained perceptron as plain arrays, evaluated without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from capture_ros.arrays import Array
from capture_ros.trajectories.layers import as_panels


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
        """From a fitted file's `arrays`, checked, as kernels do not check their indices.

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

    @cached_property
    def panels(self) -> tuple[Array, ...]:
        """Each layer as `evaluate` takes it."""
        return tuple(as_panels(*layer) for layer in self.layers)
