"""Certifying a label with as few rollouts as will do.

The starts of a stream that have a label at some level are independent trials of that level,
whichever of the others are run. An anytime test takes them in order, and may stop when it likes.

A good model passes with nearly all of its labels, so those are tried first, with most of the risk
of a false certificate. The rest of the risk is kept for a slower climb from the surest labels.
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

_BOLD_RISK = 0.8
# The shares of the model's labels that each level keeps. After these comes the one that keeps all.
_BOLD_SHARES = (0.92, 0.96)
_CAREFUL_SHARES = (0.3, 0.5, 0.65, 0.75, 0.83, 0.9, 0.95)
_GROWTH = 1.1  # of a test's count, at least, so that it asks for rollouts few times
_OPTIMISM = 0.7  # a test goes on while a lower bound on its rate, at this confidence, could pass
_FLOOR = 17  # times the fewest runs that could certify a label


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
        fixed = guarantee.test(label)
        bold, careful = (
            replace(fixed, confidence=1 - share * (1 - fixed.confidence), anytime=True)
            for share in (_BOLD_RISK, 1 - _BOLD_RISK)
        )
        found = self._climb(label, bold, _BOLD_SHARES, limit, spare)
        if np.isinf(found.level):
            surest = self._climb(label, careful, _CAREFUL_SHARES, limit, limit)
            return surest if surest.count else found
        return found

    def _climb(
        self, label: Label, test: RateTest, shares: tuple[float, ...], limit: int, spare: int
    ) -> Evidence:
        """Fixed-sequence testing. The first level may spend half of what is left."""
        loosest = loosest_level(self.model, label)
        levels = [*levels_keeping(self.model, label, shares), loosest]
        levels = singletons(self.model, label, self.threshold, levels)

        def trials() -> Iterator[Proportion]:
            for level in levels[:1]:
                yield self._wrong(label, level, test, (self.stream.spent + limit) // 2)
            later_limit = min(limit, self.stream.spent + spare)
            for level in levels[1:]:
                yield self._wrong(label, level, test, later_limit)

        reached, passed = test.in_sequence(trials())
        shown = reached[max(passed - 1, 0)] if reached else Proportion(0, 0)
        return Evidence(levels[passed - 1] if passed else np.inf, shown.count, shown.hits)

    def _wrong(self, label: Label, level: float, test: RateTest, limit: int) -> Proportion:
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
                if _is_hopeless(test, wrong, count - len(new) + left):
                    break
                stream.roll_out(new)
            outcomes = stream.outcomes[rows][:, self.columns]
            wrong = Proportion(int((outcomes != label).any(axis=1).sum()), count)
        return wrong


def _is_hopeless(test: RateTest, wrong: Proportion, count: int) -> bool:
    """Whether a test would not pass by `count` trials, even if it has had poor luck so far."""
    rate = 1 - Proportion(wrong.count - wrong.hits, wrong.count).upper(_OPTIMISM)
    return not test.passes(Proportion(wrong.hits + int(rate * (count - wrong.count)), count))
