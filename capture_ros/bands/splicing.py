"""Something to train on, for the runs that a simulator or a log ends at failure."""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.bands.runs import Runs

_MAX_DONORS = 2000
_BLEND_RATE = 3.0  # time constants in a horizon, with which a run joins its donor


def spliced(runs: Runs, is_angle: Array) -> Runs:
    """The same `runs` for training, with a likely path after each one that stopped at a failure.

    It goes on as its donor did: the unstopped run that passed nearest, in the first half of the
    horizon. Left standing, it would kink the mean; left out, the mean would know nothing of the
    starts that fail. `is_angle` (d,) marks the states that wrap.
    """
    stopped = runs.stopped
    if stopped.all() or not stopped.any():
        return runs
    from scipy.spatial import KDTree

    donors = runs.paths[np.flatnonzero(~stopped)[:_MAX_DONORS]]
    _, times, size = donors.shape
    early = wrap(donors[:, : times // 2], is_angle).reshape(-1, size)
    unit = early.std(axis=0) + 1e-9
    _, nearest = KDTree(early / unit).query(wrap(runs.failure_states, is_angle) / unit)
    paths = runs.paths.copy()
    for run, match in zip(np.flatnonzero(stopped), nearest, strict=True):
        donor, row = divmod(match, times // 2)
        joint = donors[donor, row]
        tail = paths[run, runs.lengths[run] - 1 :]
        ahead = np.arange(len(tail))
        onward = donors[donor, np.minimum(row + ahead, times - 1)] - joint
        blend = 1 - np.exp(-_BLEND_RATE * ahead / times)
        tail += onward - np.outer(blend, wrap(tail[0] - joint, is_angle))
    return runs._replace(paths=paths)
