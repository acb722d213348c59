"""jax.numpy with a sine, cosine and arctangent that vectorise.

XLA calls the C library for these, one number at a time. The polynomials are fitted here, and are
good to about 1e-6.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np


def _odd_polynomial(function: Callable[[Any], Any], limit: float, terms: int) -> Callable[..., Any]:
    nodes = limit * np.cos(np.linspace(0, np.pi / 2, 200))
    powers = nodes[:, None] ** np.arange(2 * terms - 1, 0, -2)
    highest, *rest = np.linalg.lstsq(powers, function(nodes), rcond=None)[0].tolist()

    def evaluate(x: Any) -> Any:
        square, total = x * x, highest
        for coefficient in rest:
            total = total * square + coefficient
        return total * x

    return evaluate


_sine_of_turns = _odd_polynomial(lambda turns: np.sin(2 * np.pi * turns), 0.25, 4)
_small_arctangent = _odd_polynomial(np.arctan, 1.0, 7)


def _cosine_of_turns(turns: Any) -> Any:
    return _sine_of_turns(0.25 - jnp.abs(turns - jnp.floor(turns + 0.5)))


class Polynomials:
    """Stands in for jax.numpy."""

    def __getattr__(self, name: str) -> Any:
        return getattr(jnp, name)

    def cos(self, x: Any) -> Any:
        """The cosine of `x`."""
        return _cosine_of_turns(x * (0.5 / np.pi))

    def sin(self, x: Any) -> Any:
        """The sine of `x`."""
        return _cosine_of_turns(x * (0.5 / np.pi) - 0.25)

    def atan(self, x: Any) -> Any:
        """The arctangent of `x`."""
        is_small = jnp.abs(x) <= 1
        angle = _small_arctangent(jnp.where(is_small, x, 1 / x))
        return jnp.where(is_small, angle, jnp.where(x > 0, np.pi / 2, -np.pi / 2) - angle)
