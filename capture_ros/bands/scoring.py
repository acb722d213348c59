"""Calibration scores that hold on several samples at once."""

import numpy as np

from capture_ros.arrays import Array


def worst_scores(scores: Array, samples: list[Array]) -> Array:
    """Sorted scores whose conformal threshold is at least each sample's, at every alpha.

    Args:
        scores: Each run's (n,).
        samples: Each has a row of runs' indices for every start. A start scores its runs' worst.

    Returns:
        As many as the smallest sample has starts.
    """
    each = [np.sort(scores[runs].max(axis=1)) for runs in samples]
    count = min(map(len, each))
    ranks = np.arange(1, count + 1)
    return np.max([own[-(-ranks * (len(own) + 1) // (count + 1)) - 1] for own in each], axis=0)
