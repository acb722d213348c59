"""What a verifier keeps of its calibration runs."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.trajectories.black_box import BlackBox

_PASSED_STATES = 4000  # kept of the calibration runs, besides the extreme ones


class CalibrationSet(NamedTuple):
    """n runs, whose states are followed by their constants. The fields are keys of the fitted file.

    Attributes:
        starts: The true first states (n, d + c).
        ends: The terminal states (n, d + c).
        passed: Some states (·, d + c) on the way, which did not fail. A new failure criterion shows
            in these.
    """

    starts: Array
    ends: Array
    passed: Array

    @classmethod
    def of(cls, paths: list[Array], size: int) -> "CalibrationSet":
        """From any number of `paths` (T, `size`), each of which ends at its first failure."""
        empty = np.empty((0, size))
        passed = np.vstack([empty, *(path[:-1] for path in paths)])
        if len(passed):
            spaced = np.linspace(0, len(passed) - 1, _PASSED_STATES, dtype=int)
            passed = passed[np.unique([*spaced, *passed.argmin(axis=0), *passed.argmax(axis=0)])]
        starts, ends = (np.vstack([empty, *(path[row] for path in paths)]) for row in (0, -1))
        return cls(starts, ends, passed)

    def outcomes(self, black_box: BlackBox) -> Array:
        """The `Label` (n,) of each run, by the criteria of `black_box`."""
        return black_box.extended.labels(self.ends)
