"""Thresholds and p-values for each group of calibration scores (Mondrian conformal prediction)."""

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
    """Nonconformity scores, sorted within each group, so that alpha can be chosen later.

    Group `g` has `scores[offsets[g]:offsets[g + 1]]`, and `len` counts the groups. Any other label
    names a group with no scores, whose threshold is infinite.
    """

    scores: NDArray[np.float64]
    offsets: NDArray[np.int64]

    @classmethod
    def collect(cls, scores: ArrayLike, groups: ArrayLike = 0, count: int = 1) -> "GroupedScores":
        """Sort calibration scores into their groups.

        Args:
            scores: (n,), where infinity is a certain miss.
            groups: Each score's label (n,), from 0, or one label for all.
            count: The fewest groups to keep, even if the last are empty.

        Raises:
            InputError: A score is NaN.
        """
        values = np.asarray(scores, dtype=np.float64)
        labels = np.broadcast_to(np.asarray(groups, dtype=np.int64), values.shape)
        if np.isnan(values).any():
            raise InputError("a calibration score is NaN; use infinity for a certain miss")
        sizes = np.bincount(labels, minlength=count)
        return cls(values[np.lexsort((values, labels))], np.cumsum([0, *sizes]))

    @classmethod
    def read(cls, arrays: Mapping[str, NDArray[Any]], count: int) -> "GroupedScores":
        """From the `arrays` of a fitted file, which are named as the fields are.

        Raises:
            ValueError: They are not `count` sorted groups of scores of 0 or more.
        """
        stored = cls(arrays["scores"].astype(np.float64), arrays["offsets"].astype(np.int64))
        groups = [np.sort(stored.of(group)) for group in range(count)]
        is_sorted = np.array_equal(stored.scores, np.concatenate(groups))
        is_complete = np.array_equal(stored.offsets, np.cumsum([0, *map(len, groups)]))
        if not (is_sorted and is_complete and (stored.scores >= 0).all()):
            raise ValueError("its scores are out of order")
        return stored

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def of(self, group: int) -> NDArray[np.float64]:
        """The sorted scores of one `group`, as a view."""
        if not 0 <= group < len(self):
            return self.scores[:0]
        return self.scores[self.offsets[group] : self.offsets[group + 1]]

    def threshold(self, alpha: float, group: int = 0) -> float:
        """A new score of the `group` is at most this with probability at least 1 - `alpha`.

        It is infinite if the group has too few scores.
        """
        scores = self.of(group)
        rank = conformal_rank(len(scores), alpha)
        return float(scores[rank - 1]) if rank <= len(scores) else np.inf

    def thresholds(self, alpha: float) -> NDArray[np.float64]:
        """The `threshold` of every group at this `alpha`, in a new array."""
        return np.array(_thresholds(self, alpha))

    def covering(self, others: "GroupedScores") -> "GroupedScores":
        """These scores, raised so that no threshold is under a finite one of the `others`."""
        scores = self.scores.copy()
        for group in range(len(self)):
            own, other = self.of(group), others.of(group)
            if len(other):
                ranks = -(np.arange(1, len(own) + 1) * (len(other) + 1) // -(len(own) + 1))
                raised = np.maximum(own, other[ranks.clip(max=len(other)) - 1])
                scores[self.offsets[group] : self.offsets[group + 1]] = raised
        return GroupedScores(scores, self.offsets)

    def p_values(self, scores: ArrayLike, groups: ArrayLike = 0) -> NDArray[np.float64]:
        """The conformal p-values of new `scores` in their `groups`, which broadcast together.

        A score is within its threshold exactly when its p-value exceeds alpha.
        """
        values, labels = np.broadcast_arrays(np.asarray(scores, dtype=np.float64), groups)
        p_values = np.empty(values.shape)
        for group in np.unique(labels):
            calibration = self.of(group)
            members = labels == group
            ranks = len(calibration) + 1
            p_values[members] = (ranks - calibration.searchsorted(values[members])) / ranks
        return p_values


@lru_cache(maxsize=4)  # an adapting calibration asks at every step
def _thresholds(scores: GroupedScores, alpha: float) -> list[float]:
    return [scores.threshold(alpha, group) for group in range(len(scores))]
