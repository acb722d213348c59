"""Between the samples: a tube around the chords of the mean.

A curve strays from its chord by at most a Δt² / 8, where a bounds its acceleration. That is taken
to be at most 1.5 times what the second differences at the chord's ends show. The mean's share of it
pads the tube, and the error's share is part of the tube's conformal score.
"""

import numpy as np

from capture_ros.arrays import Array, kernel

_SAFETY = 1.5


@kernel
def sag(curves: Array) -> Array:
    """How far each of `curves` (n, T, d) may stray from each of its chords: (n, T - 1, d)."""
    count, steps, size = curves.shape
    out, bends = np.empty((count, (steps - 1) * size)), np.empty(steps * size)
    for sample in range(count):
        flat, row, inner = curves[sample].ravel(), out[sample], bends[size:-size]
        before, here, after = flat[: -2 * size], flat[size:-size], flat[2 * size :]
        for i in range(len(inner)):
            inner[i] = abs(before[i] - 2 * here[i] + after[i])
        bends[:size], bends[-size:] = inner[:size], inner[-size:]
        later = bends[size:]
        for i in range(len(row)):
            row[i] = _SAFETY / 8 * max(bends[i], later[i])
    return out.reshape(count, steps - 1, size)


def larger_end(values: Array) -> Array:
    """For each chord, the larger of the `values` (n, T, d) at its two ends."""
    return np.maximum(values[:, 1:], values[:, :-1])
