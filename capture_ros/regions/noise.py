"""Fixed noise for compiled models, so that equal queries get equal regions."""

from functools import lru_cache

import numpy as np

from capture_ros.arrays import Array


@lru_cache
def noise_pattern(count: int, steps: int) -> Array:
    """Opposite pairs (steps, 2, count) that stand for independent standard normal draws.

    Each step is an evenly spread spiral. The steps turn it by differing amounts for each pair, so
    that a particle is not pushed the same way all the time.
    """
    pairs = np.arange(count // 2)
    pattern = np.zeros((steps, 2, count), np.float32)
    for step in range(steps):
        radii = np.sqrt(-2 * np.log1p(-((pairs + step) % len(pairs) + 0.5) / len(pairs)))
        order = pairs * (len(pairs) // 2 | 1) if len(pairs) > 4 else pairs
        angles = np.pi * order / len(pairs) + 2 * np.pi * step * (pairs + 0.5) / len(pairs)
        half = radii * np.array([np.cos(angles), np.sin(angles)])
        if len(pairs) > 1:
            variances, axes = np.linalg.eigh(half @ half.T / len(pairs))
            half = axes / np.sqrt(np.maximum(variances, 0.1)) @ axes.T @ half
        pattern[step, :, : 2 * len(pairs)] = np.hstack([half, -half])
    return pattern
