"""Something to train on, for the runs that a simulator or a log ends at failure."""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.bands.runs import Runs

_MOST_DONORS = 2000
_CLOSING = 3.0  # time constants in a horizon, with which a run joins the one that it follows


def spliced(runs: Runs, is_angle: Array) -> Runs:
    """The same runs for training, with a likely path after each one that stopped at a failure.

    It goes on as the unstopped run that passed nearest did. Left standing, it would kink the mean;
    left out, the mean would know nothing of the starts that fail.
    """
    if runs.stopped.all() or not runs.stopped.any():
        return runs
    from scipy.spatial import KDTree

    stopped = np.flatnonzero(runs.stopped)
    donors = runs.paths[np.flatnonzero(~runs.stopped)[:_MOST_DONORS]]
    count, size = donors.shape[1:]
    early = wrap(donors[:, : count // 2], is_angle).reshape(-1, size)
    unit, ends = early.std(axis=0) + 1e-9, wrap(runs.failure_states, is_angle)
    nearest = KDTree(early / unit).query(ends / unit)[1]
    paths = runs.paths.copy()
    for run, donor, row in zip(stopped, *np.divmod(nearest, count // 2), strict=True):
        last = runs.lengths[run] - 1
        ahead = np.arange(count - last)
        onward = donors[donor, np.minimum(row + ahead, count - 1)] - donors[donor, row]
        gap = wrap(paths[run, last] - donors[donor, row], is_angle)
        closed = 1 - np.exp(-_CLOSING * ahead / count)
        paths[run, last:] += onward - np.outer(closed, gap)
    return runs._replace(paths=paths)
