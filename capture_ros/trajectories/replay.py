"""Whether a controller is still the one that was fitted, found by running stored starts again.

No file's digest can tell, as a controller may read its gains from anywhere.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.archive import require_shapes
from capture_ros.trajectories.black_box import BlackBox

MOST_REPLAYS = 256
FALSE_REFUSAL = 1e-5  # the level of each test
_ROWS = np.unique(1.5 ** np.arange(22) // 1).astype(int)  # the steps at which a run is sketched
_ROUNDING = 1e-4  # of a state's range
_NUDGE = 1e-6
_SUSPICIOUS = 1 / 8  # the chance that three replays of three are the further ones
_FEW = 8  # fewer may be runs in which something rare happened
_CLEARLY = (1, 3)  # times as far from the stored run as from a repeat
# Each stage is how many starts to have run, and the most seconds that it may be expected to take.
# The first bears the cost of starting the simulator.
STAGES = ((2, np.inf), (8, np.inf), (64, 20.0), (MOST_REPLAYS, 2.0))

Summary = Callable[[list[Array]], Array]
Distance = Callable[[Array, Array], Array]


class Replays(NamedTuple):
    """The `starts` (n, d) of some rollouts, and their `sketches` (n, k, d)."""

    starts: Array
    sketches: Array

    @classmethod
    def none(cls, size: int) -> "Replays":
        """For a fit that ran no rollout."""
        return cls(np.empty((0, size)), np.empty((0, len(_ROWS), size), np.float32))

    @classmethod
    def read(cls, arrays: Mapping[str, Array], size: int) -> "Replays":
        """From a fitted file."""
        require_shapes(arrays, starts=(None, size))
        if arrays["sketches"].shape != (len(arrays["starts"]), len(_ROWS), size):
            raise ValueError("its array 'sketches' does not agree with the rest")
        return cls(**arrays)

    def differ(self, black_box: BlackBox) -> bool:
        """Whether the rollout now takes these starts elsewhere. It may stop sooner or later."""
        return differs(
            black_box, self.starts, self.sketches, sketch, sketch_distance(black_box, self)
        )


def sketch(paths: list[Array]) -> Array:
    """Each path's states at a few steps, ever further apart: (n, k, d). NaN is past its end."""
    out = np.full((len(paths), len(_ROWS), paths[0].shape[1]), np.nan, np.float32)
    for own, path in zip(out, paths, strict=True):
        rows = _ROWS[len(path) > _ROWS]
        own[: len(rows)] = path[rows]
    return out


def sketch_distance(black_box: BlackBox, stored: Replays) -> Distance:
    """The root mean square gap (n,) between two sets of sketches, as a share of their size."""
    travel = np.nan_to_num(np.abs(black_box.difference(stored.sketches, stored.starts[:, None])))
    scale = np.ptp(stored.starts, axis=0) + np.median(travel.max(axis=1), axis=0) + 1e-9

    def distance(first: Array, second: Array) -> Array:
        size = scale + np.minimum(np.abs(first), np.abs(second))
        squares = (black_box.difference(first, second) / size) ** 2
        shared = np.isfinite(squares).sum(axis=(1, 2))
        return np.sqrt(np.nansum(squares, axis=(1, 2)) / np.maximum(shared, 1))

    return distance


def staged(
    count: int, suspicious: Callable[[], bool], stages: Sequence[tuple[int, float]] = STAGES
) -> Iterator[slice]:
    """Ever larger slices of `count` starts, while they are quick to run or `suspicious`."""
    done, seconds_each = 0, 0.0
    for total, most_seconds in stages:
        size = min(total, count) - done
        if not size or (size * seconds_each > most_seconds and not suspicious()):
            return
        began = time.perf_counter()
        yield slice(done, done + size)
        done, seconds_each = done + size, (time.perf_counter() - began) / size


def differs(
    black_box: BlackBox,
    starts: Array,
    stored: Array,
    summarise: Summary,
    distance: Distance,
    stages: Sequence[tuple[int, float]] = STAGES,
) -> bool:
    """Whether new rollouts from `starts` (n, d) are unlike those of which `stored` is the summary.

    A noisy or chaotic simulator never repeats. So where a replay is off, it is run once more from
    a nudged start. If nothing has changed, that is as likely to be off as the stored run is.
    """
    gaps: list[tuple[float, float]] = []  # from each replay to the stored run, and to the repeat

    def suspicious() -> bool:
        return _chance(gaps) <= _SUSPICIOUS or _plainly_off(gaps) > 0

    for rows in staged(len(starts), suspicious, stages):
        replayed = summarise(black_box.rollout(starts[rows]))
        off = distance(replayed, stored[rows])
        noise = np.zeros(len(off))
        if (off > _ROUNDING).any():
            noise = distance(replayed, summarise(black_box.rollout(starts[rows] * (1 - _NUDGE))))
        gaps.extend(zip(off, noise, strict=True))
        if _chance(gaps) < FALSE_REFUSAL:
            return True
    return _plainly_off(gaps) >= min(_FEW, len(gaps) // 2 + 1)


def _plainly_off(gaps: list[tuple[float, float]]) -> int:
    """How many replays are off, if the simulator has always repeated itself; or else none."""
    to_stored, to_repeat = np.array(gaps, float).T
    return int((to_stored > 10 * _ROUNDING).sum()) if (to_repeat <= _ROUNDING).all() else 0


def _chance(gaps: list[tuple[float, float]]) -> float:
    """A sign test's p-value, for the stored runs being the further ones."""
    to_stored, to_repeat = np.array(gaps, float).T
    chances = []
    for factor in _CLEARLY:
        further = np.count_nonzero(to_stored > factor * to_repeat + _ROUNDING)
        pairs = int(further + np.count_nonzero(to_repeat > factor * to_stored + _ROUNDING))
        chances.append(sum(comb(pairs, some) for some in range(further, pairs + 1)) / 2**pairs)
    return min(chances)
