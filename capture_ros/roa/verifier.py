"""A calibrated model, ready for queries."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, kernel
from capture_ros.conformal import Proportion, scores_needed
from capture_ros.roa.certificate import Certificate, Guarantee, certify
from capture_ros.roa.model import RoaModel
from capture_ros.trajectories.black_box import BlackBox, Label
from capture_ros.trajectories.replay import Replays

_WITNESSES = 4000


class Reason(IntEnum):
    """Why a label is Uncertain; or, for the last, what a confident one could not be tried on."""

    NONE = 0
    OUTSIDE_CALIBRATED_STARTS = 1
    TOO_FEW_CALIBRATION_ROLLOUTS = 2
    INVALID_FINAL_STATES = 3
    NEAR_THE_BOUNDARY = 4
    NOT_CERTIFIED = 5
    CONTROLLER_NOT_REPLAYED = 6


_NAMES = np.array([label.name.lower() for label in Label])
_REASONS = np.array([reason.name.lower().replace("_", " ") if reason else "" for reason in Reason])
_SETS = np.array(["|".join(_NAMES[(bits >> np.arange(3)) & 1 > 0]) for bits in range(8)])


class Answer(NamedTuple):
    """Certified `labels`, `probabilities` (n, 3), conformal `sets` (n, 3) and `reasons`.

    Columns are in the order of `Label`.
    """

    labels: Array
    probabilities: Array
    sets: Array
    reasons: Array

    def columns(self) -> dict[str, Array]:
        """The answer as a table, in words."""
        return {
            "label": _NAMES[self.labels],
            **dict(zip(("p_succ", "p_fail", "p_invalid"), self.probabilities.T, strict=True)),
            "set": _SETS[np.dot(self.sets, (1, 2, 4))],
            "reason": _REASONS[self.reasons],
        }


class CalibrationSet(NamedTuple):
    """The calibration runs' `starts` and `ends` (n, d), and `passed` states that did not fail."""

    starts: Array
    ends: Array
    passed: Array

    @classmethod
    def of(cls, paths: list[Array], size: int) -> "CalibrationSet":
        """From trajectories that end at their first failure. The extreme states are all kept."""
        none = np.empty((0, size))
        passed = np.concatenate([none, *(path[:-1] for path in paths)])
        if len(passed):
            spread = np.linspace(0, len(passed) - 1, _WITNESSES).astype(int)
            passed = passed[np.unique([*spread, *passed.argmin(axis=0), *passed.argmax(axis=0)])]
        starts, ends = (np.vstack([none, *(path[row] for path in paths)]) for row in (0, -1))
        return cls(starts, ends, passed)


@dataclass(frozen=True, eq=False)
class Verifier:
    """Answers "will my controller succeed from here?".

    `replayed` is false if a loaded file's controller could not be tried.
    """

    black_box: BlackBox
    model: RoaModel
    calibration_set: CalibrationSet
    guarantee: Guarantee
    certificate: Certificate
    replays: Replays
    replayed: bool = True

    @classmethod
    def calibrated(
        cls,
        black_box: BlackBox,
        model: RoaModel,
        calibration_set: CalibrationSet,
        guarantee: Guarantee,
    ) -> "Verifier":
        """Calibrate on runs that the model has not seen, and whose starts it did not choose.

        A query is a measured state, so the model is shown their starts through the sensor's noise.
        """
        measured = black_box.measured(calibration_set.starts, np.random.default_rng(0))
        inside = model.starts.contains(measured)
        estimate, truth = (
            model.estimator(measured[inside]),
            black_box.labels(calibration_set.ends[inside]),
        )
        certificate = certify(model, estimate, truth, guarantee)
        return cls(
            black_box,
            model,
            calibration_set,
            guarantee,
            certificate,
            Replays.none(measured.shape[1]),
        )

    def recalibrated(self, new_success: bool) -> "Verifier":
        """For the criteria and the noise that `black_box` now has, with no training or rollout."""
        model = self.model
        if new_success:  # the logit is of the old one
            model = replace(model, rule=replace(model.rule, doubt=0.0))
        fresh = self.calibrated(self.black_box, model, self.calibration_set, self.guarantee)
        return replace(self, model=model, certificate=fresh.certificate)

    def query(self, states: ArrayLike) -> Answer:
        """The answer for one state (d,) or many (n, d)."""
        rows = np.atleast_2d(checked(states, self.black_box.spec.state, "state"))
        rule, estimate = self.model.rule, self.model.estimator(rows)
        sets = rule.scores(estimate) <= self.certificate.threshold
        labels, reasons = _decide(
            sets,
            self.model.starts.contains(rows),
            self.black_box.starts_failed(rows),
            self.certificate.threshold < np.inf,
            rule.invalid(estimate),
            estimate.confidence >= self.certificate.least_confidence,
        )
        if not self.replayed:
            reasons[labels != Label.UNC] = Reason.CONTROLLER_NOT_REPLAYED
        return Answer(labels, estimate.shares, sets, reasons)

    def summary(self) -> str:
        """What was certified, or why not, in words."""
        asked, found = self.guarantee, self.certificate
        if np.isinf(found.threshold):
            return (
                f"Every answer is Uncertain: alpha = {asked.alpha:g} needs at least "
                f"{scores_needed(asked.alpha)} calibration rollouts, and there are {found.count}"
            )
        sets = f"Sets hold the outcome with probability {1 - asked.alpha:.4g}"
        if np.isinf(found.least_confidence):
            return f"{sets}. No Succ label is certified: {self._why_no_succ()}"
        return (
            f"{sets}. At most {asked.false_succ:.3g} of Succ labels are wrong, with confidence "
            f"{asked.confidence:.4g} ({found.wrong} of {found.succ:,} were in calibration)"
        )

    def _why_no_succ(self) -> str:
        asked, found = self.guarantee, self.certificate
        succeeded = int((self.black_box.labels(self.calibration_set.ends) == Label.SUCC).sum())
        total = len(self.calibration_set.ends)
        runs = f"{succeeded:,} of the {total:,} calibration rollouts succeeded"
        if not succeeded:
            return f"{runs}; check the criteria and the starts"
        if min(succeeded, found.count) < asked.succ_needed:
            return (
                f"that takes {asked.succ_needed} or more right ones among the calibration "
                f"rollouts. {runs}, and {found.count:,} are within the starts; give more of those"
            )
        surest = Proportion(found.wrong, found.succ)
        if surest.upper(asked.confidence) <= asked.false_succ:
            return "the model is so often wrong that no set is Succ alone; give a larger budget"
        if found.wrong > asked.false_succ * found.succ:
            return (
                f"{found.wrong:,} of the model's {found.succ:,} surest were wrong in calibration; "
                "give a larger budget, unless noise leaves no start sure to succeed"
            )
        return (
            f"{runs}, but the model is sure of only {found.succ:,}, with {found.wrong} wrong. "
            f"That is too few to show that under {asked.false_succ:.3g} are; give more "
            "calibration rollouts, or a larger budget"
        )


@kernel
def _decide(
    sets: Array, inside: Array, failed: Array, bounded: bool, invalid: Array, certified: Array
) -> tuple[Array, Array]:
    """Labels and reasons. The set of a start that is not `inside` is filled."""
    labels, reasons = np.full(len(sets), Label.UNC.value), np.zeros(len(sets), np.int64)
    for i, (succ, fail, neither) in enumerate(sets):
        if not inside[i]:
            sets[i], reasons[i] = True, Reason.OUTSIDE_CALIBRATED_STARTS.value
        elif failed[i]:
            labels[i] = Label.FAIL.value
        elif not bounded:
            reasons[i] = Reason.TOO_FEW_CALIBRATION_ROLLOUTS.value
        elif invalid[i]:
            reasons[i] = Reason.INVALID_FINAL_STATES.value
        elif neither or succ == fail:
            reasons[i] = Reason.NEAR_THE_BOUNDARY.value
        elif succ and not certified[i]:
            reasons[i] = Reason.NOT_CERTIFIED.value
        else:
            labels[i] = Label.SUCC.value if succ else Label.FAIL.value
    return labels, reasons
