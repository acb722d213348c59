"""A verifier's answers, and the reasons for them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.trajectories.black_box import Label


class Reason(IntEnum):
    """Why a label is Uncertain. CONTROLLER_NOT_REPLAYED and the last qualify other labels."""

    NONE = 0
    OUTSIDE_CALIBRATED_STARTS = 1
    TOO_FEW_CALIBRATION_ROLLOUTS = 2
    INVALID_FINAL_STATES = 3
    NEAR_THE_BOUNDARY = 4
    NOT_CERTIFIED = 5
    CONTROLLER_NOT_REPLAYED = 6
    CONSTANT_OUT_OF_RANGE = 7
    DEPENDS_ON_THE_CONSTANTS = 8
    CERTIFIED_ONLY_AT_THE_ENDS = 9


_LABEL_BITS = np.array([1, 2, 4])
_LABEL_NAMES = np.array([label.name.lower() for label in Label])
_SET_NAMES = np.array(["|".join(_LABEL_NAMES[bits & _LABEL_BITS > 0]) for bits in range(8)])
_REASONS = np.array([reason.name.lower().replace("_", " ") if reason else "" for reason in Reason])


class Answer(NamedTuple):
    """A verifier's answer for n states. Columns are in the order of `Label`.

    Attributes:
        labels: The certified `Label` (n,).
        probabilities: The uncalibrated shares (n, 3) of samples that succeed, fail and are invalid.
        sets: Whether each label is in the conformal prediction set (n, 3).
        reasons: The `Reason` (n,).
    """

    labels: Array
    probabilities: Array
    sets: Array
    reasons: Array

    def columns(self) -> dict[str, Array]:
        """The columns (n,) `label`, `p_succ`, `p_fail`, `p_invalid`, `set` and `reason`.

        Labels, sets and reasons are words, such as "succ", "succ|unc" and "not certified".
        """
        succ, fail, invalid = self.probabilities.T
        return {
            "label": _LABEL_NAMES[self.labels],
            "p_succ": succ,
            "p_fail": fail,
            "p_invalid": invalid,
            "set": _SET_NAMES[self.sets @ _LABEL_BITS],
            "reason": _REASONS[self.reasons],
        }


@kernel
def decide(
    sets: Array, inside: Array, failed: Array, bounded: bool, invalid: Array, certified: Array
) -> tuple[Array, Array]:
    """The labels and reasons (n,) of n starts.

    Args:
        sets: Their prediction sets (n, 3). That of a start which is not inside is filled, in place.
        inside: Whether each (n,) is among the calibrated starts.
        failed: Whether each (n,) meets the failure criterion.
        bounded: Whether there were enough calibration runs for sets.
        invalid: Whether each (n,) has too many invalid samples.
        certified: Whether the confidence (n, 2) in Succ and in Fail reaches its certified level.
    """
    labels = np.full(len(sets), Label.UNC.value)
    reasons = np.zeros_like(labels)
    for i, (succ, fail, neither) in enumerate(sets):
        if not inside[i]:
            sets[i] = True
            reasons[i] = Reason.OUTSIDE_CALIBRATED_STARTS.value
        elif failed[i]:
            labels[i] = Label.FAIL.value
        elif not bounded:
            reasons[i] = Reason.TOO_FEW_CALIBRATION_ROLLOUTS.value
        elif invalid[i]:
            reasons[i] = Reason.INVALID_FINAL_STATES.value
        elif neither or succ == fail:
            reasons[i] = Reason.NEAR_THE_BOUNDARY.value
        elif not certified[i, 0 if succ else 1]:
            reasons[i] = Reason.NOT_CERTIFIED.value
        else:
            labels[i] = Label.SUCC.value if succ else Label.FAIL.value
    return labels, reasons
