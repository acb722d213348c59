"""Between the samples: a tube around the chords of the mean.

A curve strays from its chord by at most a Δt² / 8, where a bounds its acceleration. That is taken
to be at most 1.5 times what the second differences at the chord's ends show. The mean's share of it
pads the tube, and the error's share is part of the tube's nonconformity score.
"""

import numpy as np

from capture_ros.arrays import Array

_SAFETY_FACTOR = 1.5


def chord_error(curves: Array) -> Array:
    """How far n `curves` (n, T, d) may stray from the chords between T samples: (n, T - 1, d)."""
    slopes = curves[:, 1:] - curves[:, :-1]
    bends = np.empty_like(curves)
    np.abs(slopes[:, 1:] - slopes[:, :-1], out=bends[:, 1:-1])
    bends[:, 0] = bends[:, 1]
    bends[:, -1] = bends[:, -2]
    return _SAFETY_FACTOR / 8 * endpoint_max(bends)


def endpoint_max(values: Array) -> Array:
    """For each chord, the larger of the `values` (n, T, d) at its two ends: (n, T - 1, d)."""
    return np.maximum(values[:, 1:], values[:, :-1])
