"""A calibrated model, ready for queries."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.roa.answer import Answer, Reason, decide
from capture_ros.roa.calibration import Calibration, models_by_cell
from capture_ros.roa.calibration_set import CalibrationSet
from capture_ros.roa.certificate import CONFIDENT, Certificate, Guarantee
from capture_ros.roa.claims import Claim, claims_of, summary_of
from capture_ros.roa.model import RoaModel
from capture_ros.roa.sequential import Allowance
from capture_ros.trajectories.black_box import BlackBox, Label
from capture_ros.trajectories.constants import OUTSIDE, WHOLE_RANGE, Cells, Constants
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.rollout_cache import RolloutCache

_RECALIBRATION_SEED = 1  # the model's typical starts, and the sensor's noise, have 0


@dataclass(frozen=True, eq=False)
class Verifier:
    """Answers "will my controller succeed from here?". Get one by fitting or loading.

    Attributes:
        black_box: The closed loop and its criteria.
        model: What was learned.
        cells: Of the range of the task's uncertain constants. With none, there is one.
        calibration_set: The calibration runs from uniform starts.
        chosen: Further runs, from starts that the labels' tests asked for. It is None if the
            calibration had a fixed count.
        guarantee: What the calibration was asked to hold to.
        certificates: What the calibration found, for each cell.
        replays: Rollouts by which a load tells whether the controller has changed.
        replayed: False if a load could not run those.
    """

    black_box: BlackBox
    model: RoaModel
    cells: Cells
    calibration_set: CalibrationSet
    chosen: CalibrationSet | None
    guarantee: Guarantee
    certificates: tuple[Certificate, ...]
    replays: Replays
    replayed: bool = True

    @property
    def certificate(self) -> Certificate:
        """That for the whole range of the constants, or the only one."""
        return self.certificates[WHOLE_RANGE]

    @property
    def calibration_runs(self) -> int:
        """How many runs it was calibrated on, uniform and chosen."""
        return sum(len(runs.starts) for runs in (self.calibration_set, self.chosen) if runs)

    def recalibrated(self, new_success: bool, rollouts: int = 0) -> "Verifier":
        """A copy for the criteria and noise that the black box now has. Nothing is trained.

        Runs that were chosen by their old labels say nothing of the new ones, and are dropped.

        Args:
            new_success: If so, the rule stops using the logit, which is of the old criterion.
            rollouts: The most that it may run in place of those, for each cell.
        """
        model = self.model
        if new_success:
            model = replace(model, rule=replace(model.rule, min_logit=0.0))
        calibration = replace(self._calibration, model=model)
        usual = Allowance.of(0, 0, self.guarantee).most
        most = min(usual, rollouts // self.cells.runs_each)
        chosen = None
        if most > self.guarantee.test(Label.SUCC).needed():
            rng = np.random.default_rng(_RECALIBRATION_SEED)
            cache = RolloutCache(self.black_box)
            certificates, chosen = calibration.in_sequence(Allowance(most, most), cache, rng)
        else:
            certificates = calibration.at_a_fixed_count()
        if self.certificate.fail is None:
            certificates = (certificates[WHOLE_RANGE]._replace(fail=None),)
        return replace(self, model=model, chosen=chosen, certificates=certificates)

    def query(self, states: ArrayLike, constants: Constants = None) -> Answer:
        """Whether the controller succeeds from each of the `states`.

        Args:
            states: One measured state (d,) or many (n, d), in the task's order and units, and
                relative to the setpoint if the task has one.
            constants: The task's uncertain constants, as `{"mass": 1.2}` or in the task's order,
                for all the states or for each. If they are left out, or NaN, a label is for their
                whole range.

        Returns:
            A row for each state, even for one. A query always gets the same answer.

        Raises:
            InputError: A state has the wrong length, or a value that is not finite; or the
                constants are not the task's.
        """
        starts = np.atleast_2d(checked(states, self.black_box.spec.state, "state"))
        if constants is None:
            return self._answer(starts, WHOLE_RANGE)
        return Answer(*self.cells.answers(constants, starts, self._answer))

    @cached_property
    def claims(self) -> list[Claim]:
        """What is certified of Succ and then of Fail: for the whole range, and then each cell."""
        return claims_of(self._calibration, self.certificates)

    def summary(self) -> str:
        """What was certified, or why not and what to do about it, in a few sentences."""
        return summary_of(self._calibration, self.certificate, self.claims)

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration(
            self.black_box, self.model, self.cells, self.calibration_set, self.guarantee
        )

    @cached_property
    def _by_cell(self) -> list[tuple[RoaModel, float, Array]]:
        """Each cell's model, its sets' threshold, and the levels (2,) that Succ and Fail need."""
        models = models_by_cell(self.model, self.cells)
        return [
            (model, threshold, np.array([succ.level, fail.level if fail else -np.inf]))
            for model, (threshold, _, succ, fail) in zip(models, self.certificates, strict=True)
        ]

    def _answer(self, starts: Array, cell: int) -> Answer:
        model, threshold, levels = self._by_cell[max(cell, WHOLE_RANGE)]
        seen = model.assess(starts)
        sets = seen.scores <= threshold
        labels, reasons = decide(
            sets,
            model.starts.contains(starts) & (cell != OUTSIDE),
            seen.start_failed,
            threshold < np.inf,
            seen.invalid,
            seen.confidences >= levels,
        )
        if not self.replayed:
            reasons[labels != Label.UNC] = Reason.CONTROLLER_NOT_REPLAYED
        if cell == OUTSIDE:
            reasons[:] = Reason.CONSTANT_OUT_OF_RANGE
        elif self.cells.ranges:
            reasons[(reasons == Reason.NEAR_THE_BOUNDARY) & seen.divided] = (
                Reason.DEPENDS_ON_THE_CONSTANTS
            )
            for label, claim in zip(CONFIDENT, self.claims[len(CONFIDENT) * cell :], strict=False):
                if claim.only_at_the_ends:
                    given = (labels == label) & ~seen.start_failed
                    reasons[given] = Reason.CERTIFIED_ONLY_AT_THE_ENDS
        return Answer(labels, seen.probabilities, sets, reasons)
