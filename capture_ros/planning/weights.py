"""MPPI's weights for the samples, and the weighted means of their controls."""

import math

import numpy as np

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.lanes import WIDTH, Lanes, aligned, broadcast, fma, load, reduce_sum, store, where

_MULTIPLES = (1.0, 0.25, 4.0)  # of the temperature
_NEGLIGIBLE = 20.0  # temperatures above the lowest cost
_COUNTED = 6.0  # an automatic temperature makes the weights sum to this many times the largest
_OCTAVES = (-60.0, 4.0)  # its range, beside that of the costs
_BISECTIONS = 10


@inlined
def _weights(excesses: Array, first: int, temperature: float) -> Lanes:
    scaled = load(excesses, (first,)) * (1 / temperature)
    return where(scaled < _NEGLIGIBLE, math.exp(-min(scaled, _NEGLIGIBLE)), 0)


@inlined
def _total_weight(excesses: Array, temperature: float) -> float:
    totals = broadcast(0)
    for first in range(0, len(excesses), WIDTH):
        totals += _weights(excesses, first, temperature)
    return reduce_sum(totals)


@kernel
def _automatic_temperature(excesses: Array) -> float:
    """The one at which a few samples count, among `excesses` that reach from 0 to 1."""
    low, high = _OCTAVES
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _total_weight(excesses, 2**middle) < _COUNTED:
            low = middle
        else:
            high = middle
    return 2**high


@kernel
def cheapest_clear(totals: Array, clear: Array) -> int:
    """The index of the least of the `totals` (n,) that is `clear`; or -1, if none is finite."""
    best = -1
    lowest = np.inf
    for i in range(len(totals)):
        if clear[i] and totals[i] < lowest:
            best = i
            lowest = totals[i]
    return best


@kernel
def weighted_means(
    controls: Array, totals: Array, clear: Array, temperature: float
) -> tuple[Array, float]:
    """Candidates (T, m, 4) for the plan, and the temperature that was used.

    They are the softmin means at three temperatures, and last the best sample that is clear. There
    are none if no clear sample has a finite cost.

    Args:
        controls: The n samples (T, m, n), in single precision.
        totals: Their costs (n,), which are finite or +inf.
        clear: Whether each one's mean path (n,) meets no hazard.
        temperature: A sample that costs this much more counts 1/e as much; 0 to choose it.
    """
    steps, size, samples = controls.shape
    best = cheapest_clear(totals, clear)
    if best < 0:
        return np.empty((steps, size, 0), np.float32), temperature
    lowest = totals.min()
    unit = temperature or totals[totals < np.inf].max() - lowest or 1.0
    excesses = np.full(-(-samples // WIDTH) * WIDTH, np.inf, np.float32)
    for i in range(samples):
        excesses[i] = (totals[i] - lowest) / unit
    relative = 1.0 if temperature else _automatic_temperature(excesses)
    weights = aligned((len(_MULTIPLES), len(excesses)))
    for row, multiple in enumerate(_MULTIPLES):
        share = 1 / _total_weight(excesses, multiple * relative)
        for first in range(0, samples, WIDTH):
            store(weights, (row, first), _weights(excesses, first, multiple * relative) * share)
    return _means(controls, weights, best), relative * unit


@kernel
def _means(controls: Array, weights: Array, best: int) -> Array:
    """They are found around the `best` sample, so that equal controls have just that mean."""
    steps, size, samples = controls.shape
    means = np.empty((steps, size, 4), np.float32)
    for step, axis in np.ndindex(steps, size):
        origin = controls[step, axis, best]
        usual = cold = hot = broadcast(0)
        for first in range(0, samples, WIDTH):
            offsets = load(controls, (step, axis, first)) - origin
            usual = fma(offsets, load(weights, (0, first)), usual)
            cold = fma(offsets, load(weights, (1, first)), cold)
            hot = fma(offsets, load(weights, (2, first)), hot)
        means[step, axis, 0] = origin + reduce_sum(usual)
        means[step, axis, 1] = origin + reduce_sum(cold)
        means[step, axis, 2] = origin + reduce_sum(hot)
        means[step, axis, 3] = origin
    return means
