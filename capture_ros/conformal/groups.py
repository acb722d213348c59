"""Thresholds and p-values for each group of calibration scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from capture_ros.conformal.ranks import conformal_rank
from capture_ros.errors import InputError


@dataclass(frozen=True, eq=False)
class GroupedScores:
    """Calibration scores, sorted within each group, so that alpha can be chosen later.

    Group `g` owns `scores[offsets[g]:offsets[g + 1]]`. Any other label names a group with no
    scores, which is unbounded.
    """

    scores: NDArray[np.float64]
    offsets: NDArray[np.int64]

    @classmethod
    def collect(cls, scores: ArrayLike, groups: ArrayLike = 0, count: int = 0) -> "GroupedScores":
        """Sort `scores` (n,) into `groups` (n,), labelled from 0; keep at least `count` groups."""
        values = np.asarray(scores, dtype=np.float64)
        labels = np.broadcast_to(np.asarray(groups, dtype=np.int64), values.shape)
        if np.isnan(values).any():
            raise InputError("a calibration score is NaN; use infinity for a certain miss")
        sizes = np.bincount(labels, minlength=max(count, 1))
        return cls(values[np.lexsort((values, labels))], np.concatenate([[0], np.cumsum(sizes)]))

    @classmethod
    def read(cls, arrays: Mapping[str, NDArray[Any]], count: int) -> "GroupedScores":
        """From a fitted file, which must hold `count` sorted groups of scores of 0 or more."""
        found = cls(arrays["scores"].astype(np.float64), arrays["offsets"].astype(np.int64))
        groups = [np.sort(found.of(group)) for group in range(count)]
        ends = np.cumsum([0, *map(len, groups)])
        in_order = np.array_equal(found.scores, np.concatenate(groups))
        if not (in_order and np.array_equal(found.offsets, ends) and (found.scores >= 0).all()):
            raise ValueError("its scores are out of order")
        return found

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def of(self, group: int) -> NDArray[np.float64]:
        """The sorted scores of one group."""
        if not 0 <= group < len(self):
            return self.scores[:0]
        return self.scores[self.offsets[group] : self.offsets[group + 1]]

    def threshold(self, alpha: float, group: int = 0) -> float:
        """A new score of the group is at most this with probability at least 1 - alpha."""
        scores = self.of(group)
        rank = conformal_rank(len(scores), alpha)
        return float(scores[rank - 1]) if rank <= len(scores) else np.inf

    def thresholds(self, alpha: float) -> NDArray[np.float64]:
        """The threshold of every group, infinite where the group is too small."""
        return np.array(_thresholds(self, alpha))

    def p_values(self, scores: ArrayLike, groups: ArrayLike = 0) -> NDArray[np.float64]:
        """Conformal p-values. A score is within the threshold when its p-value exceeds alpha."""
        values, labels = np.broadcast_arrays(np.asarray(scores, dtype=np.float64), groups)
        result = np.empty(values.shape)
        for group in np.unique(labels):
            known, chosen = self.of(int(group)), labels == group
            at_least = len(known) - np.searchsorted(known, values[chosen], side="left")
            result[chosen] = (at_least + 1) / (len(known) + 1)
        return result


@lru_cache(maxsize=4)  # an adapting calibration asks at every step
def _thresholds(scores: GroupedScores, alpha: float) -> list[float]:
    return [scores.threshold(alpha, group) for group in range(len(scores))]
