"""Synthetic errors in the plane: standard normal at each step, and dependent in various ways."""

import numpy as np
from scipy.signal import lfilter

from capture_ros.arrays import Array

EPISODE = 40  # steps


def independent(rng: np.random.Generator, count: int) -> Array:
    """So many errors (count, 2), each of its own."""
    return rng.normal(size=(count, 2))


def lasting(rng: np.random.Generator, count: int, steps: float, share: float = 1.0) -> Array:
    """Errors (count, 2) of whose variance this `share` has a time constant of so many `steps`."""
    kept = np.exp(-1 / steps)
    kicks = np.sqrt(1 - kept**2) * independent(rng, count)
    kicks[0] = rng.normal(size=2)
    slow = lfilter([1], [1, -kept], kicks, axis=0)
    return np.sqrt(share) * slow + np.sqrt(1 - share) * independent(rng, count)


def overlapping(rng: np.random.Generator, count: int) -> Array:
    """The errors (count, 2) of windows of ten independent steps, which start a step apart."""
    return lfilter(np.full(10, 10**-0.5), 1, independent(rng, count + 10), axis=0)[10:]


def episodic(rng: np.random.Generator, count: int) -> Array:
    """The errors (count, 2) of whole short episodes, each with a bias of its own."""
    biases = independent(rng, count // EPISODE).repeat(EPISODE, axis=0)
    return 0.8 * biases + 0.6 * independent(rng, count)
