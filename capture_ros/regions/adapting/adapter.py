"""Refitting a running robot's model, a little at each step."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import scores_needed
from capture_ros.regions.adapting.rescaling import rescaled
from capture_ros.regions.adapting.steps import RecentSteps, Step
from capture_ros.regions.adapting.watch import DeadTimeWatch
from capture_ros.regions.identification import SWEEPS, ModelFit, ModelSearch, WindowLoss
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.windows import Windows

_UNSEEN = (0, 40, 120, 360)  # steps in motion that calibrate each round, at the least


class Refit(NamedTuple):
    """A `predictor` with a refitted model, and the `scores` of the windows that calibrated it.

    Each window, oldest first, has its groups, scores and rest: all (calibrations, steps ahead).
    """

    predictor: RegionPredictor
    scores: list[tuple[Array, ...]]


class ModelAdapter:
    """After a change, refits a model's parameters and dead time in rounds of growing length.

    A round searches on all the steps since the change, for one sweep in each period. The steps
    that come meanwhile and after are its calibration. No thread or clock is involved, so a seed
    repeats a run.

    Args:
        fitted: The regions before any change.
        rng: The source of every draw.
    """

    def __init__(self, fitted: RegionPredictor, rng: np.random.Generator) -> None:
        self.fitted = fitted
        self._rng = rng
        self._system = fitted.system
        self._first_fit = self._fit = fitted.fit
        self._steps = RecentSteps()
        self._watch = DeadTimeWatch(self._system, self._fit)
        self._rounds: Iterator[Refit | None] = iter(())
        self._is_in_first_round = False

    def observe(self, step: Step, follows: bool, is_moving: bool, changed: int) -> Refit | None:
        """Take a `step`, and return the refit that it completes, if any.

        Args:
            step: The latest.
            follows: Whether it directly follows the last one.
            is_moving: Whether the robot was in motion. Rest says nothing of the model.
            changed: If it raised an alarm, how many steps ago the change began; and otherwise 0.
        """
        self._steps.add(step, follows, is_moving)
        latest = self._steps.latest(self._watch.memory)
        if is_moving and len(latest) == self._watch.memory and len(step.action):
            changed = self._watch.observe(latest) or changed
        if changed and not self._is_in_first_round:
            self._rounds = self._refits(self._steps.count - changed)
        return next(self._rounds, None)

    def _refits(self, first: int) -> Iterator[Refit | None]:
        """One item for each period, for a change at the step numbered `first`."""
        self._is_in_first_round = True
        for least in _UNSEEN:
            calibration = self.fitted.calibration
            first_unseen = self._steps.count
            due = self._steps.moved + max(least, scores_needed(calibration.alpha))
            fit = self._fit
            if seen := self._steps.windows(first, 1, in_hindsight=True):
                loss = WindowLoss(self._system, seen, self._rng)
                search = ModelSearch(self._system, loss, fit, loss.count)
                for _ in range(SWEEPS):
                    yield None
                    search.sweep()
                fit = search.best()
            while self._steps.moved < due + calibration.steps - 1:
                yield None
            self._is_in_first_round = False
            yield self._calibrated(fit, first_unseen)

    def _calibrated(self, fit: ModelFit, first: int) -> Refit | None:
        """A `fit`, or the one in use unless that is clearly worse on the steps from the `first`."""
        checked = self._steps.windows(first, 1, in_hindsight=True)
        if not (checked and WindowLoss(self._system, checked, self._rng).prefers(fit, self._fit)):
            fit = self._fit
        if fit is self._first_fit:
            return None
        unseen = self._steps.windows(first, self.fitted.calibration.steps, in_hindsight=False)
        predictor = rescaled(self.fitted, fit, unseen, self._rng)
        if predictor is None:
            return None
        self._fit = fit
        self._watch = DeadTimeWatch(self._system, fit)
        return Refit(predictor, self._scores(predictor, unseen))

    def _scores(self, predictor: RegionPredictor, windows: Windows) -> list[tuple[Array, ...]]:
        results = []
        for one in dict.fromkeys([predictor, predictor.with_history]):
            own = replace(windows, memory=one.memory)
            points = own.outcomes[:, self._system.axes]
            kinds, groups, scores, resting, _ = one.nonconformity(own.inputs, points, self._rng)
            is_usable = own.valid & own.has_history & (kinds >= 0)
            results.append((groups, np.where(is_usable, scores, np.nan), resting))
        fields = (np.moveaxis(field, -1, 0) for field in map(np.array, zip(*results, strict=True)))
        return list(zip(*fields, strict=True))
