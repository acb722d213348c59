"""Refitting a running robot's model, a little at each step."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import scores_needed
from capture_ros.regions.adapting.rescaling import rescaled, scores_by_window, with_fit
from capture_ros.regions.adapting.steps import RecentSteps, Step
from capture_ros.regions.adapting.watch import Change, DeadTimeWatch
from capture_ros.regions.identification import SWEEPS, ModelFit, ModelSearch, WindowLoss
from capture_ros.regions.predictor import RegionPredictor

_MIN_SEEN = 16  # steps in motion; fewer would be fitted too closely
_UNSEEN = (0, 40, 120, 360)  # steps in motion that calibrate each round, at the least


class Refit(NamedTuple):
    """A `predictor` with a refitted model, and the `scores` of the windows that calibrated it.

    They are as `scores_by_window` gives them. With none, it has a new dead time and no more, and
    needs the widening that is in force.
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
        self._length = fitted.calibration.steps
        self._first = self._in_use = fitted
        self._steps = RecentSteps()
        self._watch = DeadTimeWatch(fitted)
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
        is_watched = is_moving and len(latest) == self._watch.memory and len(step.action)
        change = self._watch.observe(latest) if is_watched else None
        if change and (retimed := self._retimed(change)):
            self._rounds = self._refits(change.steps)
            return retimed
        if changed and not self._is_in_first_round:
            self._rounds = self._refits(changed)
        return next(self._rounds, None)

    def _retimed(self, change: Change) -> Refit | None:
        """The regions in use with a new dead time, if it predicts whole windows better too.

        That cannot wait for a calibration, as a loop with the wrong one soon swings.
        """
        fit = self._in_use.fit
        new = fit._replace(dead_time=change.dead_time)
        seen = self._steps.windows(self._steps.count - change.steps, self._length, True)
        if not WindowLoss(self._system, seen, self._rng).prefers(new, fit):
            return None
        in_use = self._in_use.at_alpha(self.fitted.calibration.alpha)
        return self._adopted(Refit(with_fit(in_use, new, seen, self._rng), []))

    def _refits(self, changed: int) -> Iterator[Refit | None]:
        """One item for each period, after a change that began so many steps ago."""
        self._is_in_first_round = True
        steps = self._steps
        first = steps.count - changed
        yield from self._while_moving(steps.moved + _MIN_SEEN - changed)
        for least in _UNSEEN:
            first_unseen = steps.count
            due = steps.moved + max(least, scores_needed(self.fitted.calibration.alpha))
            fit = self._in_use.fit
            if seen := steps.windows(first, self._length, in_hindsight=True):
                loss = WindowLoss(self._system, seen, self._rng)
                search = ModelSearch(self._system, loss, fit, loss.count)
                for _ in range(SWEEPS):
                    yield None
                    search.sweep()
                fit = search.best()
            yield from self._while_moving(due + self._length - 1)
            self._is_in_first_round = False
            yield self._calibrated(fit, first_unseen)

    def _while_moving(self, due: int) -> Iterator[None]:
        """Wait until so many steps in all have been in motion."""
        while self._steps.moved < due:
            yield None

    def _calibrated(self, fit: ModelFit, first: int) -> Refit | None:
        """A `fit`, or the one in use unless that is clearly worse on the steps from the `first`."""
        checked = self._steps.windows(first, self._length, in_hindsight=True)
        if not checked:
            return None
        if not WindowLoss(self._system, checked, self._rng).prefers(fit, self._in_use.fit):
            if self._in_use is self._first:
                return None
            fit = self._in_use.fit
        unseen = self._steps.windows(first, self._length, in_hindsight=False)
        predictor = rescaled(with_fit(self.fitted, fit, unseen, self._rng), unseen, self._rng)
        if predictor is None:
            return None
        return self._adopted(Refit(predictor, scores_by_window(predictor, unseen, self._rng)))

    def _adopted(self, refit: Refit) -> Refit:
        self._in_use = refit.predictor
        self._watch = DeadTimeWatch(refit.predictor)
        return refit
