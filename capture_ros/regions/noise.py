"""Fixed noise for compiled models, so that equal queries get equal regions."""

import math
from functools import lru_cache

import numpy as np

from capture_ros.arrays import Array


@lru_cache
def noise_pattern(count: int, steps: int) -> Array:
    """Antithetic pairs (`steps`, 2, `count`) that stand for standard normal draws in a plane.

    Each step is an evenly spread spiral, whitened to unit covariance. The steps turn it by
    differing amounts for each pair, so that a particle is not pushed the same way all the time.
    With an odd count, the last particle gets no noise. The array is cached: do not change it.
    """
    pairs = count // 2
    index = np.arange(pairs)
    order = index * (pairs // 2 | 1) if pairs > 4 else index
    pattern = np.zeros((steps, 2, count), np.float32)
    for step in range(steps):
        quantiles = ((index + step) % pairs + 0.5) / pairs
        radii = np.sqrt(-2 * np.log1p(-quantiles))
        angles = np.pi * order / pairs + math.tau * step * (index + 0.5) / pairs
        half = radii * np.array([np.cos(angles), np.sin(angles)])
        if pairs > 1:
            variances, axes = np.linalg.eigh(half @ half.T / pairs)
            half = axes / np.sqrt(np.maximum(variances, 0.1)) @ axes.T @ half
        pattern[step, :, : 2 * pairs] = np.hstack([half, -half])
    return pattern


@lru_cache
def noise_draws(count: int, steps: int, size: int) -> Array:
    """Stand-ins (`steps`, `size`, `count`) for independent standard normal draws.

    Every particle but an odd one out has an opposite. At each step, each of the `size` draws has
    unit variance, and no two are correlated if there are as many pairs as draws. The first steps
    do not depend on how many follow. The array is cached: do not change it.
    """
    pairs = count // 2
    draws = np.zeros((steps, size, count), np.float32)
    rng = np.random.RandomState(0)  # NumPy never changes this one's stream, which fitted files need
    for step in range(steps if pairs and size else 0):
        left, _, right = np.linalg.svd(rng.standard_normal((size, pairs)), full_matrices=False)
        half = left @ right
        half /= np.sqrt(2 * (half**2).sum(axis=1, keepdims=True) / count)
        draws[step, :, : 2 * pairs] = np.hstack([half, -half])
    return draws
