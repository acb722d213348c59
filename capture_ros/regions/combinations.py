"""Which pairs of values a log has shown together, as driving and turning at once."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

CELLS = 36  # across the envelope, in each of a pair's columns
_LEAST_REACH = 1.0  # cells, of which each is a thirtieth of the log's range
_SHARE_REACHED = 0.99  # of one split's steps, from the other's
_MAX_COLUMNS = 12


@dataclass(frozen=True, eq=False)
class Combinations:
    """For P pairs among the d states and then the m actions, the cells among logged steps.

    Attributes:
        pairs: (P, 2). A pair that has been seen all over is left out.
        seen: (P, CELLS, CELLS). The cells divide the envelope evenly.
    """

    pairs: Array
    seen: Array

    @classmethod
    def of(cls, system: System, envelope: Array, first: Windows, second: Windows) -> "Combinations":
        """Those in the `first` and `second` splits of a log of `system`, with its `envelope`.

        A sparse log reaches further: as far as one split must, to take in nearly all of the other.
        """
        cells = [_cells(system, envelope, windows) for windows in (first, second)]
        pairs = np.array([*combinations(_columns(system), 2)], np.int64).reshape(-1, 2)
        logged = np.zeros((len(pairs), CELLS, CELLS), bool)
        gaps = [np.zeros(len(windows)) for windows in (second, first)]
        for split, index in np.ndindex(2, len(pairs)):
            is_logged = np.zeros((CELLS, CELLS), bool)
            is_logged[tuple(cells[split][pairs[index]])] = True
            logged[index] |= is_logged
            found = _distances(is_logged)[tuple(cells[1 - split][pairs[index]])]
            np.maximum(gaps[split], found, out=gaps[split])
        reaches = [np.quantile(gap, _SHARE_REACHED, method="lower") for gap in gaps if len(gap)]
        reach = max(_LEAST_REACH, max(reaches) if first and second else 0)
        seen = np.reshape([_distances(one) <= reach for one in logged], logged.shape).astype(bool)
        margin = CELLS // 12  # the envelope's own corners are beyond any reach
        has_gaps = ~seen[:, margin:-margin, margin:-margin].all(axis=(1, 2))
        return cls(pairs[has_gaps], seen[has_gaps])

    def keep_seen(self, inside: Array, states: Array, actions: Array, envelope: Array) -> None:
        """Clear `inside` (T, n) from each sample's first step with a pair that has not been seen.

        The steps begin at `states` (T, d, n), under `actions` (T, m, n). `envelope` is as for `of`.
        """
        if len(self.pairs):
            values = np.concatenate([states, actions], axis=1, dtype=np.float32)
            _keep_seen(inside, values, envelope, self.pairs, self.seen)


NO_COMBINATIONS = Combinations(np.empty((0, 2), np.int64), np.empty((0, CELLS, CELLS), bool))


def _distances(is_logged: Array) -> Array:
    """Each cell's distance from those that have a logged one in all four of their quadrants.

    So the gaps between a keyboard's few commands count as seen, and the corners of a cross do not.
    """
    from scipy.ndimage import distance_transform_edt

    surrounded = np.ones_like(is_logged)
    for flips in ((), (0,), (1,), (0, 1)):
        flipped = np.flip(is_logged, flips)
        surrounded &= np.flip(flipped.cumsum(axis=0).cumsum(axis=1) > 0, flips)
    return (
        distance_transform_edt(~surrounded)
        if surrounded.any()
        else np.full(is_logged.shape, np.inf)
    )


def _columns(system: System) -> list[int]:
    """The actions; and, where a pose sets them apart, the states in the robot's own frame."""
    spec = system.spec
    size = len(spec.state)
    columns = [*range(size, size + len(spec.action))]
    if system.pose:
        others = {*system.pose.axes, *system.pose.vectors.ravel(), *spec.axes(spec.angles)}
        states = [axis for axis in range(size) if axis not in others]
        columns += states if spec.action else []
    return sorted(columns[:_MAX_COLUMNS])


def _cells(system: System, envelope: Array, windows: Windows) -> Array:
    """The cell (d + m, n) of each column, at the start of each of the `windows`."""
    log = windows.log
    values = np.hstack([log.states[windows.rows], log.actions[windows.rows]])
    lower, upper = envelope
    shares = (values - lower) / np.maximum(upper - lower, 1e-300)
    return (shares.clip(0, 1) * CELLS).astype(np.int64).clip(max=CELLS - 1).T


@kernel
def _keep_seen(inside: Array, values: Array, envelope: Array, pairs: Array, seen: Array) -> None:
    cells = np.zeros((values.shape[1], values.shape[2]), np.uint8)
    for step in range(len(values)):
        for column in range(len(cells)):
            lower = np.float32(envelope[0, column])
            density = np.float32(CELLS / max(envelope[1, column] - envelope[0, column], 1e-30))
            for i in range(cells.shape[1]):
                cell = (values[step, column, i] - lower) * density
                cells[column, i] = np.uint8(min(cell, CELLS - 1)) if cell > 0 else 0
        for i in range(cells.shape[1]):
            inside[step, i] &= inside[max(step - 1, 0), i]
        for pair in range(len(pairs)):
            first = cells[pairs[pair, 0]]
            second = cells[pairs[pair, 1]]
            for i in range(len(first)):
                inside[step, i] &= seen[pair, first[i], second[i]]
