"""Holding what logs show against a claim, and putting the result in a headline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

from capture_ros.conformal import Proportion
from capture_ros.reports.wording import exactly, measured

FALSE_ALARM = 0.01  # the chance that a page finds a true claim contradicted
NEW = "the new logs"
USED = "logs that the fit used"
_SHORT = 1.5  # times the claimed misses, from which a shortfall is the headline
_MOST_QUOTED = 3

Tone = Literal["good", "caution", "bad"]


class Reading(Enum):
    """What one count says of the claim. A report explains each."""

    NO_DATA = "no data"
    IN_SAMPLE = "no test"
    AGREES = "agrees"
    TOO_FEW = "too few to tell"
    JUST_UNDER = "just under"
    SHORT = "falls short"
    CONTRADICTS = "contradicts"


@dataclass(frozen=True, eq=False)
class Count:
    """How often a claim held in some logs.

    Attributes:
        what: What a hit is, as in "Succ labels were right".
        held: The trials, of which the hits are those in which it held.
        rate: The share of misses that the claim allows.
        calibrated: How many independent scores set the threshold, if the claim is of the average
            over calibrations. Infinite if it is of this calibration.
        where: The logs: NEW, USED, or the name of a new one.
        is_part: Whether a total on the page includes it.
        is_test: False if these may be the very data of the claim, though they are not USED.
    """

    what: str
    held: Proportion
    rate: float
    calibrated: float = math.inf
    where: str = NEW
    is_part: bool = False
    is_test: bool = True

    def __str__(self) -> str:
        return f"In {self.where}, {self.what} in {measured(self.held)}"

    def chance(self) -> float:
        """The probability of so many misses or more, if the claim is true.

        One conformal threshold's true miss rate has a beta distribution, so it is beta-binomial.
        """
        from scipy import stats

        trials = math.ceil(self.held.effective)
        fewer = round(trials * (1 - self.held.hits / self.held.count)) - 1
        if math.isinf(self.calibrated):
            return float(stats.binom.sf(fewer, trials, self.rate))
        ranks = self.calibrated + 1
        return float(stats.betabinom.sf(fewer, trials, self.rate * ranks, (1 - self.rate) * ranks))


class Headline(NamedTuple):
    """The top of a page.

    Attributes:
        tone: "good" if new logs agree and no data is lacking, or for a certificate from hardware;
            "bad" if the claim is contradicted or void, or there is none; and else "caution".
        title: How the claim stands.
        claim: In one sentence.
        remarks: What bears on that.
        also: Any lesser claims.
    """

    tone: Tone
    title: str
    claim: str
    remarks: list[str]
    also: str = ""


@dataclass
class Evidence:
    """All the `counts` of one page, which are tested together."""

    counts: list[Count] = field(default_factory=list)

    def add(self, count: Count) -> Count:
        """Keep a `count`, and return it."""
        self.counts.append(count)
        return count

    def reading(self, count: Count) -> Reading:
        """What one `count` says. The more of them there are, the more a contradiction takes."""
        held = count.held
        if not held.count:
            return Reading.NO_DATA
        lower, upper = held.interval()
        is_under = upper < 1 - count.rate
        if is_under and count.chance() < FALSE_ALARM / len(self.counts):
            return Reading.CONTRADICTS
        if count.where == USED or not count.is_test:
            return Reading.IN_SAMPLE
        if is_under:
            is_short = 1 - held.hits / held.count > _SHORT * count.rate
            return Reading.SHORT if is_short else Reading.JUST_UNDER
        return Reading.AGREES if 1 - lower <= 2 * count.rate else Reading.TOO_FEW

    def headline(self, claim: str, lack: str = "", remarks: Sequence[str] = ()) -> Headline:
        """How a `claim` stands. A `lack` of data, if any, is in the title, above the `remarks`."""
        found: dict[Reading, list[Count]] = {reading: [] for reading in Reading}
        for count in self.counts:
            found[self.reading(count)].append(count)
        if against := found[Reading.CONTRADICTS]:
            title = _sentences("The logs contradict the claim", lack)
            return Headline("bad", title, claim, [*quoted(against), *remarks])
        main = [count for count in self.counts if count.where == NEW and not count.is_part]
        readings = {*map(self.reading, main)}
        shown = [f"{count}." for count in main if count.held.count]
        tone: Tone = "caution"
        if short := found[Reading.SHORT]:
            title, shown = "New logs fall short of the claim", quoted(short)
        elif not main:
            title = "Calibrated, but not checked on new logs"
        elif readings == {Reading.NO_DATA}:
            title = "The new logs have nothing to check the claim on"
        elif Reading.JUST_UNDER in readings:
            title = "New logs are just under the claim"
        elif readings != {Reading.AGREES}:
            title = "The new logs are too few to check the claim"
        else:
            title, tone = "New logs agree with the claim", "caution" if lack else "good"
        if under := len(found[Reading.JUST_UNDER]):
            shown.append(
                f"{under} of the {len(self.counts)} counts below {'is' if under == 1 else 'are'} "
                "just under the claim, by no more than chance in a calibration explains."
            )
        return Headline(tone, _sentences(lack, title), claim, [*shown, *remarks])


def _sentences(*parts: str) -> str:
    return " ".join(f"{part}." for part in parts if part)


def quoted(counts: list[Count]) -> list[str]:
    """The least likely of some `counts` that are under their claims, in words."""
    worst = sorted(counts, key=Count.chance)[:_MOST_QUOTED]
    lines = [f"{one}, against a claim of {exactly(1 - one.rate)}." for one in worst]
    if more := len(counts) - len(worst):
        lines.append(f"The tables below have {more} more of these.")
    return lines
