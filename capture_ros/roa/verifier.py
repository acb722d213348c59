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

_PASSED_STATES = 4000  # kept of the calibration runs, besides the extreme ones


class Reason(IntEnum):
    """Why a label is Uncertain. The last instead qualifies a confident label."""

    NONE = 0
    OUTSIDE_CALIBRATED_STARTS = 1
    TOO_FEW_CALIBRATION_ROLLOUTS = 2
    INVALID_FINAL_STATES = 3
    NEAR_THE_BOUNDARY = 4
    NOT_CERTIFIED = 5
    CONTROLLER_NOT_REPLAYED = 6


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


class CalibrationSet(NamedTuple):
    """What is kept of n calibration runs. The fields' names are keys of the fitted file.

    Attributes:
        starts: The true first states (n, d).
        ends: The terminal states (n, d).
        passed: Some states (k, d) on the way, which did not fail. A new failure criterion shows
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

    def calibrate(self, black_box: BlackBox, model: RoaModel, guarantee: Guarantee) -> Certificate:
        """Calibrate a `model` to a `guarantee`, under the criteria and noise of `black_box`.

        The model must neither have seen these runs, nor have chosen their starts. A query is a
        measured state, so the model is shown the starts through the sensor's noise.
        """
        measured = black_box.measured(self.starts, np.random.default_rng(0))
        inside = model.starts.contains(measured)
        truth = black_box.labels(self.ends[inside])
        return certify(model, model.estimator(measured[inside]), truth, guarantee)


@dataclass(frozen=True, eq=False)
class Verifier:
    """Answers "will my controller succeed from here?". Get one by fitting or loading.

    Attributes:
        black_box: The closed loop and its criteria.
        model: What was learned.
        calibration_set: The runs that it was calibrated on.
        guarantee: What the calibration was asked to hold to.
        certificate: What the calibration found.
        replays: Rollouts by which a load tells whether the controller has changed.
        replayed: False if a load could not run those.
    """

    black_box: BlackBox
    model: RoaModel
    calibration_set: CalibrationSet
    guarantee: Guarantee
    certificate: Certificate
    replays: Replays
    replayed: bool = True

    def recalibrated(self, new_success: bool) -> "Verifier":
        """A copy for the criteria and noise that the black box now has. Nothing is run or trained.

        With `new_success`, the rule stops using the logit, which is of the old success criterion.
        """
        model = self.model
        if new_success:
            model = replace(model, rule=replace(model.rule, min_logit=0.0))
        certificate = self.calibration_set.calibrate(self.black_box, model, self.guarantee)
        return replace(self, model=model, certificate=certificate)

    def query(self, states: ArrayLike) -> Answer:
        """Whether the controller succeeds from each of the `states`.

        Args:
            states: One measured state (d,) or many (n, d), in the task's order and units, and
                relative to the setpoint if the task has one.

        Returns:
            A row for each state, even for one. A state always gets the same answer.

        Raises:
            InputError: A state has the wrong length, or a value that is not finite.
        """
        starts = np.atleast_2d(checked(states, self.black_box.spec.state, "state"))
        model = self.model
        certificate = self.certificate
        estimate = model.estimator(starts)
        sets = model.rule.scores(estimate) <= certificate.threshold
        labels, reasons = _decide(
            sets,
            model.starts.contains(starts),
            estimate.start_failed,
            certificate.threshold < np.inf,
            model.rule.invalid(estimate),
            estimate.confidence >= certificate.least_confidence,
        )
        if not self.replayed:
            reasons[labels != Label.UNC] = Reason.CONTROLLER_NOT_REPLAYED
        return Answer(labels, estimate.probabilities, sets, reasons)

    def summary(self) -> str:
        """What was certified, or why not and what to do about it, in a sentence or two."""
        guarantee = self.guarantee
        threshold, least_confidence, count, succ, wrong = self.certificate
        if np.isinf(threshold):
            return (
                f"Every answer is Uncertain: alpha = {guarantee.alpha:g} needs at least "
                f"{scores_needed(guarantee.alpha)} calibration rollouts, and there are {count}"
            )
        sets = f"Sets hold the outcome with probability {1 - guarantee.alpha:.4g}"
        if np.isinf(least_confidence):
            return f"{sets}. No Succ label is certified: {self._why_no_succ()}"
        return (
            f"{sets}. At most {guarantee.false_succ:.3g} of Succ labels are wrong, with confidence "
            f"{guarantee.confidence:.4g} ({wrong} of {succ:,} were in calibration)"
        )

    def _why_no_succ(self) -> str:
        guarantee = self.guarantee
        *_, count, surest, wrong = self.certificate
        outcomes = self.black_box.labels(self.calibration_set.ends)
        succeeded = (outcomes == Label.SUCC).sum()
        runs = f"{succeeded:,} of the {len(outcomes):,} calibration rollouts succeeded"
        if not succeeded:
            return f"{runs}; check the criteria and the starts"
        if min(succeeded, count) < guarantee.succ_needed:
            return (
                f"that takes {guarantee.succ_needed} or more right ones among the calibration "
                f"rollouts. {runs}, and {count:,} are within the starts; give more of those"
            )
        if Proportion(wrong, surest).upper(guarantee.confidence) <= guarantee.false_succ:
            return "the model is so often wrong that no set is Succ alone; give a larger budget"
        if wrong > guarantee.false_succ * surest:
            return (
                f"{wrong:,} of the model's {surest:,} surest were wrong in calibration; "
                "give a larger budget, unless noise leaves no start sure to succeed"
            )
        return (
            f"{runs}, but the model is sure of only {surest:,}, with {wrong} wrong. "
            f"That is too few to show that under {guarantee.false_succ:.3g} are; give more "
            "calibration rollouts, or a larger budget"
        )


@kernel
def _decide(
    sets: Array, inside: Array, failed: Array, bounded: bool, invalid: Array, certified: Array
) -> tuple[Array, Array]:
    """Labels and reasons (n,). The set of a start that is not `inside` is filled, in place."""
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
        elif succ and not certified[i]:
            reasons[i] = Reason.NOT_CERTIFIED.value
        else:
            labels[i] = Label.SUCC.value if succ else Label.FAIL.value
    return labels, reasons
