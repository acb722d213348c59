"""Whether a controller is still the one that was fitted, found by running stored starts again.

No file's digest can tell, as a controller may read its gains from anywhere. In shapes, n counts
rollouts, k the steps that are kept of each, and d the task's state names.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.archive import require_shapes
from capture_ros.trajectories.black_box import BlackBox

MAX_REPLAYS = 256
FALSE_REFUSAL = 1e-5  # the level of each test
_KEPT_STEPS = np.unique(1.5 ** np.arange(22) // 1).astype(int)
_ROUNDING = 1e-4  # of a state's range
_NUDGE = 1e-6
_SUSPICIOUS = 1 / 8  # the p-value when three replays of three are further from the stored runs
_MIN_MISMATCHES = 8  # fewer may be runs in which something rare happened
_MARGINS = (1, 3)  # times as far from the stored run as from a repeat
# Each stage is how many starts to have run, and the most seconds that it may be expected to take.
# The first bears the cost of starting the simulator.
_STAGES = ((2, np.inf), (8, np.inf), (64, 20.0), (MAX_REPLAYS, 2.0))

Distance = Callable[[Array, Array], Array]


class Replays(NamedTuple):
    """Rollouts that a fitted file keeps, to run again.

    Attributes:
        starts: Where they began (n, d).
        sketches: Their states (n, k, d), as `subsample` gives them.
    """

    starts: Array
    sketches: Array

    @classmethod
    def none(cls, size: int) -> "Replays":
        """For a fit that ran no rollout, of a task with `size` state names."""
        return cls(np.empty((0, size)), np.empty((0, len(_KEPT_STEPS), size), np.float32))

    @classmethod
    def read(cls, arrays: Mapping[str, Array] | None, size: int) -> "Replays":
        """From a fitted file's `arrays`, if any. Raises ValueError unless of `size` states."""
        if arrays is None:
            return cls.none(size)
        require_shapes(arrays, starts=(None, size))
        if arrays["sketches"].shape != (len(arrays["starts"]), len(_KEPT_STEPS), size):
            raise ValueError("its array 'sketches' does not agree with the rest")
        return cls(**arrays)

    def differ(self, black_box: BlackBox) -> bool:
        """Whether `black_box` now takes these starts elsewhere. It may stop sooner or later."""
        return differs(black_box, self.starts, self.sketches, subsample, self.distance(black_box))

    def distance(self, black_box: BlackBox) -> Distance:
        """A function for the RMS difference (n,) between two sets of runs of `black_box`.

        It compares the steps that both reach, relative to how far these rollouts travel.
        """
        travel = np.nan_to_num(np.abs(black_box.difference(self.sketches, self.starts[:, None])))
        scale = np.ptp(self.starts, axis=0) + np.median(travel.max(axis=1), axis=0) + 1e-9

        def relative_rms(first: Array, second: Array) -> Array:
            magnitude = scale + np.minimum(np.abs(first), np.abs(second))
            squares = (black_box.difference(first, second) / magnitude) ** 2
            shared = np.isfinite(squares).sum(axis=(1, 2))
            return np.sqrt(np.nansum(squares, axis=(1, 2)) / np.maximum(shared, 1))

        return relative_rms


def subsample(paths: list[Array]) -> Array:
    """The states (n, k, d) of `paths` at geometrically spaced steps. NaN is past a path's end."""
    samples = np.full((len(paths), len(_KEPT_STEPS), paths[0].shape[1]), np.nan, np.float32)
    for sample, path in zip(samples, paths, strict=True):
        steps = _KEPT_STEPS[len(path) > _KEPT_STEPS]
        sample[: len(steps)] = path[steps]
    return samples


def staged_slices(
    count: int, suspicious: Callable[[], bool], stages: Sequence[tuple[int, float]] = _STAGES
) -> Iterator[slice]:
    """Ever larger slices of starts for a sequential test, timed by what the caller does with each.

    Args:
        count: How many starts there are.
        suspicious: Whether the results so far justify a stage that is too slow.
        stages: For each, the starts to have run by its end, and the seconds that it may take.
    """
    done = 0
    seconds_each = 0.0
    for total, max_seconds in stages:
        size = min(total, count) - done
        if not size or (size * seconds_each > max_seconds and not suspicious()):
            return
        began = time.perf_counter()
        yield slice(done, done + size)
        seconds_each = (time.perf_counter() - began) / size
        done += size


def differs(
    black_box: BlackBox,
    starts: Array,
    stored: Array,
    summarise: Callable[[list[Array]], Array],
    distance: Distance,
    stages: Sequence[tuple[int, float]] = _STAGES,
) -> bool:
    """Whether new rollouts are unlike stored ones, by a sequential sign test.

    A noisy or chaotic simulator never repeats. So where a replay is off, it is run once more from
    a nudged start. If nothing has changed, that is as likely to be off as the stored run is.

    Args:
        black_box: The closed loop as it is now.
        starts: Where the stored rollouts began (n, d).
        stored: Their summaries (n, …).
        summarise: Gives such summaries of trajectories.
        distance: Gives the distances (n,) between two arrays of summaries.
        stages: As for `staged_slices`.
    """
    gaps: list[tuple[float, float]] = []  # from each replay to the stored run, and to the repeat

    def suspicious() -> bool:
        return _sign_test(gaps) <= _SUSPICIOUS or _mismatches(gaps) > 0

    for rows in staged_slices(len(starts), suspicious, stages):
        replayed = summarise(black_box.rollout(starts[rows]))
        to_stored = distance(replayed, stored[rows])
        to_repeat = np.zeros(len(to_stored))
        if (to_stored > _ROUNDING).any():
            repeated = summarise(black_box.rollout(starts[rows] * (1 - _NUDGE)))
            to_repeat = distance(replayed, repeated)
        gaps.extend(zip(to_stored, to_repeat, strict=True))
        if _sign_test(gaps) < FALSE_REFUSAL:
            return True
    return _mismatches(gaps) >= min(_MIN_MISMATCHES, len(gaps) // 2 + 1)


def _mismatches(gaps: list[tuple[float, float]]) -> int:
    """How many replays are off, if the simulator has always repeated itself; or else none."""
    to_stored, to_repeat = np.array(gaps, float).T
    return int((to_stored > 10 * _ROUNDING).sum()) if (to_repeat <= _ROUNDING).all() else 0


def _sign_test(gaps: list[tuple[float, float]]) -> float:
    """The p-value for replays being further from the stored runs than from their repeats."""
    to_stored, to_repeat = np.array(gaps, float).T
    p_values = []
    for margin in _MARGINS:
        further = np.count_nonzero(to_stored > margin * to_repeat + _ROUNDING)
        nearer = np.count_nonzero(to_repeat > margin * to_stored + _ROUNDING)
        pairs = int(further + nearer)
        p_values.append(sum(comb(pairs, wins) for wins in range(further, pairs + 1)) / 2**pairs)
    return min(p_values)
