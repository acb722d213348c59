"""Certifying a label with as few rollouts as will do.

The starts of a stream that have a label at some level are independent trials of that level,
whichever of the others are run. An anytime test takes them in order, and may stop when it likes.

The careful plan climbs from the surest labels to all of them. Where rollouts are scarce, a bold
plan goes first, with most of the risk of a false certificate. It begins with nearly all the labels,
which a good model passes on half as many runs.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import Proportion, RateTest
from capture_ros.roa.certificate import (
    CONFIDENT,
    Evidence,
    Guarantee,
    levels_keeping,
    loosest_level,
    singletons,
)
from capture_ros.roa.model import TYPICAL_DRAWS, RoaModel
from capture_ros.roa.stream import MAX_DRAWS, Stream
from capture_ros.trajectories.black_box import Label

_GROWTH = 1.1  # of a test's count, at least, so that it asks for rollouts few times
_FLOOR = 17  # times the fewest runs that could certify a label
_AMPLE = 4  # times as many to spare, and the bold plan is not worth its risk


class _Plan(NamedTuple):
    """A sequence of levels to test.

    Attributes:
        shares: Of the model's labels, that each level keeps. After these comes one that keeps all.
        risk: Its share of the chance of a false certificate.
        patience: A test goes on while a lower bound on its rate, at this confidence, could pass.
    """

    shares: tuple[float, ...]
    risk: float
    patience: float


_BOLD = _Plan((0.92, 0.96), 0.8, 0.7)
_CAREFUL = _Plan((0.3, 0.5, 0.65, 0.75, 0.83, 0.9, 0.95), 1, 0.97)


class Allowance(NamedTuple):
    """How many starts a calibration may roll out, beyond its uniform ones.

    Attributes:
        most: In all, for each cell.
        spare: To give the last few labels of a kind, once most of them are certified.
    """

    most: int
    spare: int

    @classmethod
    def of(cls, budget: int, uniform: int, guarantee: Guarantee) -> "Allowance":
        """For a `guarantee`, after a `budget` for training and so many `uniform` starts."""
        fewest = max(guarantee.test(label).needed() for label in CONFIDENT)
        floor = _FLOOR * fewest
        return cls(max(budget // 3 - uniform, floor), max(budget // 4, fewest // 4))


@dataclass(frozen=True, eq=False)
class SequentialTests:
    """The tests of one cell.

    Attributes:
        stream: The starts, which all cells share.
        model: Assesses them for this cell.
        columns: Which of a start's runs are in this cell. The worst of those counts.
        threshold: The prediction sets'.
    """

    stream: Stream
    model: RoaModel
    columns: Array
    threshold: float

    def certify(self, guarantee: Guarantee, allowance: Allowance) -> tuple[Evidence, Evidence]:
        """The evidence for Succ and Fail, to a `guarantee`. Fail has a third of the `allowance`."""
        limit = self.stream.spent + allowance.most
        spare = allowance.spare
        fail = self._label(Label.FAIL, guarantee, self.stream.spent + allowance.most // 3, spare)
        return self._label(Label.SUCC, guarantee, limit, spare), fail

    def _label(self, label: Label, guarantee: Guarantee, limit: int, spare: int) -> Evidence:
        """No more is rolled out once the stream has spent `limit` starts."""
        if not len(self.model.typical(label)):
            return Evidence(np.inf, 0, 0)
        test = guarantee.test(label)
        if spare >= _AMPLE * test.needed():
            return self._climb(label, test, _CAREFUL, limit, limit)
        found = self._climb(label, test, _BOLD, limit, spare)
        if np.isfinite(found.level):
            return found
        surest = self._climb(label, test, _CAREFUL._replace(risk=1 - _BOLD.risk), limit, limit)
        return surest if surest.count else found

    def _climb(self, label: Label, test: RateTest, plan: _Plan, limit: int, spare: int) -> Evidence:
        """Fixed-sequence testing. The first level may spend half of what is left."""
        test = replace(test, confidence=1 - plan.risk * (1 - test.confidence), anytime=True)
        loosest = loosest_level(self.model, label)
        levels = [*levels_keeping(self.model, label, plan.shares), loosest]
        levels = singletons(self.model, label, self.threshold, levels)

        def trials() -> Iterator[Proportion]:
            for level in levels[:1]:
                yield self._wrong(label, level, test, plan, (self.stream.spent + limit) // 2)
            later_limit = min(limit, self.stream.spent + spare)
            for level in levels[1:]:
                yield self._wrong(label, level, test, plan, later_limit)

        reached, passed = test.in_sequence(trials())
        shown = reached[max(passed - 1, 0)] if reached else Proportion(0, 0)
        return Evidence(levels[passed - 1] if passed else np.inf, shown.count, shown.hits)

    def _wrong(
        self, label: Label, level: float, test: RateTest, plan: _Plan, limit: int
    ) -> Proportion:
        """Take a level's starts in order, until it passes or has no hope of that."""
        stream = self.stream
        findable = (self.model.typical(label) >= level).sum() * MAX_DRAWS / TYPICAL_DRAWS
        wrong = Proportion(0, 0)
        while not test.passes(wrong):
            count = max(test.needed(wrong.hits), math.ceil(_GROWTH * wrong.count))
            if count > findable:
                break
            rows = stream.first(count, self.model, label, level)
            new = stream.not_run(rows)
            left = limit - stream.spent
            if len(rows) < count or len(new) > left:
                break
            if len(new):
                if _is_hopeless(test, wrong, count - len(new) + left, plan.patience):
                    break
                stream.roll_out(new)
            outcomes = stream.outcomes[rows][:, self.columns]
            wrong = Proportion(int((outcomes != label).any(axis=1).sum()), count)
        return wrong


def _is_hopeless(test: RateTest, wrong: Proportion, count: int, patience: float) -> bool:
    """Whether a test would not pass by `count` trials, even if it has had poor luck so far."""
    rate = 1 - Proportion(wrong.count - wrong.hits, wrong.count).upper(patience)
    return not test.passes(Proportion(wrong.hits + int(rate * (count - wrong.count)), count))
