"""Whether bands held the true trajectories."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands import Band


def holds(bands: Band, paths: Array) -> Array:
    """Whether each of the `bands` (…) holds the whole of its one of `paths` (…, T, d)."""
    return np.all((bands.lower <= paths) & (paths <= bands.upper), axis=(-2, -1))


def tube_holds(bands: Band, fine_paths: Array) -> Array:
    """Whether the tube of each of n `bands` holds its path between the T samples too.

    `fine_paths` (n, k (T - 1) + 1, d) have k rows for each period.
    """
    count, periods, size = bands.tube.shape
    states = fine_paths[:, :-1].reshape(count, periods, -1, size)
    shares = np.arange(states.shape[2])[:, None] / states.shape[2]
    chords = bands.mean[:, :-1, None] + shares * np.diff(bands.mean, axis=1)[:, :, None]
    return (np.abs(states - chords) <= bands.tube[:, :, None]).all(axis=(1, 2, 3))
