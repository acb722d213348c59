"""Finding the quickest setting of a knob that independent episodes can certify."""

import logging
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import Field

from capture_ros.conformal import Proportion, RateTest
from capture_ros.errors import InputError
from capture_ros.files.schema import Alpha, Schema
from capture_ros.runtime.evidence import Evidence, Trial
from capture_ros.tasks import Outcome

_MOST_EPISODES = 1_000_000
_TEST_SEEDS, _PILOT_SEEDS = 10**7, 15 * 10**6  # the first of each, far from those that people type
_FALLBACK_RISK = 0.2  # the share of the risk that is kept for a second sequence
_FEW = 150  # episodes. Where that few allow for it, a setting may fail once or twice
_PILOT_SHARE = 20  # a pilot has one episode for so many of a test, and
_LEAST_PILOT = 6
_LEAST_GAIN = 0.02  # of the time, without which a bolder setting is not worth its test
_SEEDS_KEPT = 5
_logger = logging.getLogger(__name__)


class Episode(NamedTuple):
    """The `outcome` of a mission, and the `seconds` that it took; NaN if those are not known."""

    outcome: Outcome
    seconds: float


Runner = Callable[[Sequence[tuple[float, int]], str], Generator[Episode, None, None]]
"""From some pairs of the knob's value and a seed, and a label for them, to each one's episode."""


class Goal(Schema):
    """What is to be certified, and from which episodes."""

    failure: Alpha = Field(description="The share of missions that may fail")
    confidence: Alpha = Field(default=0.95, description="The confidence in that share")
    episodes: int | None = Field(
        default=None, ge=1, le=_MOST_EPISODES, description="For each setting; by default, few"
    )
    seed: int = Field(default=0, ge=0, lt=10**11, description="Chooses the episodes' seeds")


def trial_of(value: float | None, episodes: Sequence[Episode], confidence: float) -> Trial:
    """Count the `episodes` of a knob's `value`, for a test at this `confidence`."""
    outcomes = [episode.outcome for episode in episodes]
    times = [seconds for outcome, seconds in episodes if outcome == Outcome.SUCCESS]
    known = [seconds for seconds in times if not math.isnan(seconds)]
    return Trial(
        value=value,
        episodes=len(episodes),
        failures=len(episodes) - len(times),
        timeouts=outcomes.count(Outcome.TIMEOUT),
        seconds=round(sum(known) / len(known), 6) if known else None,
        confidence=confidence,
    )


def quickest(trials: Iterable[Trial]) -> Trial:
    """The one of `trials` with the least mean time; of equals and of untimed ones, the last."""
    return min(reversed([*trials]), key=_time)


def _time(trial: Trial) -> float:
    return math.inf if trial.seconds is None else trial.seconds


@dataclass(frozen=True)
class _Sequence:
    """Some `values` from the most careful, each of which takes a `test` on `count` episodes."""

    values: Sequence[float]
    test: RateTest
    count: int

    @classmethod
    def of(cls, values: Sequence[float], goal: Goal, risk_share: float) -> "_Sequence":
        test = RateTest(goal.failure, round(1 - risk_share * (1 - goal.confidence), 12))
        counts = [count for count in map(test.needed, (1, 2)) if count <= _FEW]
        return cls(values, test, goal.episodes or max([test.needed(), *counts]))

    @property
    def allowed(self) -> int:
        """The most failures with which a setting passes; -1 if none can."""
        failures = 0
        while self.test.passes(Proportion(failures, self.count)):
            failures += 1
        return failures - 1

    @property
    def pilot_count(self) -> int:
        return max(self.count // _PILOT_SHARE, _LEAST_PILOT) if len(self.values) > 1 else 0

    def needs(self) -> str:
        pilot = f", after a pilot of {self.pilot_count:,}" if self.pilot_count else ""
        return f"{self.count:,} episodes, of which {self.allowed or 'none'} may fail{pilot}"


class Search:
    """Learn-then-Test with fixed sequences.

    One goes from the `first` setting to bolder ones. If it certifies nothing, a second goes through
    all but the refused one, from the most careful. The two share the risk.

    Args:
        values: The knob's, from the most careful.
        goal: What to certify.
        first: The index of the value to begin at.

    Raises:
        InputError: A value is repeated, or the goal's rate needs more episodes than it may have.
    """

    def __init__(self, values: Sequence[float], goal: Goal, first: int = 0) -> None:
        if not 0 <= first < len(values) == len({*values}):
            raise InputError("values: give one or more, each once, from the most careful")
        self._goal = goal
        bolder = _Sequence.of(values[first:], goal, 1)
        if not bolder.test.needed() <= bolder.count <= _MOST_EPISODES:
            raise InputError(
                f"a failure rate of {goal.failure:g} takes at least {bolder.test.needed():,} "
                f"episodes; give more, up to {_MOST_EPISODES:,}, or ask for a higher rate"
            )
        self._sequences = [bolder]
        fallback = _Sequence.of(values, goal, _FALLBACK_RISK)
        if first and fallback.allowed >= 0:
            self._sequences = [_Sequence.of(bolder.values, goal, 1 - _FALLBACK_RISK), fallback]

    def needs(self) -> str:
        """How many episodes it will take, in words."""
        bolder, *fallback = self._sequences
        text = f"A setting takes {bolder.needs()}"
        for second in fallback:
            text += f". If the first is refused, each other takes {second.needs()}"
        last = self._sequences[-1]
        most = (last.pilot_count + last.count) * len(last.values)
        return f"{text}. That is {most:,} at most"

    def run(self, runner: Runner) -> Evidence:
        """Test the settings, on episodes from `runner`."""
        trials: list[Trial] = []
        for sequence in self._sequences:
            # The pilot alone chose the refused setting, so no test bears on this order either.
            refused = [trial.value for trial in trials]
            values = [value for value in sequence.values if value not in refused]
            passed = self._run_sequence(runner, replace(sequence, values=values), trials)
            if passed:
                return self._evidence(trials, trials.index(quickest(passed)))
        # Each trial was the first of its sequence, so their bounds hold at once.
        best = min(range(len(trials)), key=lambda index: trials[index].failed.share or 0)
        value = trials[best].value
        assert value is not None
        _logger.info("Nothing is certified. Finishing the episodes of %g, for its bound", value)
        sequence = self._sequences[best]
        trials[best] = self._trial(runner, sequence, value, sequence.count)
        return self._evidence(trials, best)

    def _run_sequence(
        self, runner: Runner, sequence: _Sequence, trials: list[Trial]
    ) -> list[Trial]:
        """Add each trial to `trials`, and return those that passed."""
        first = len(trials)

        def failures(value: float) -> Proportion:
            trials.append(self._trial(runner, sequence, value, sequence.allowed))
            return trials[-1].failed

        tested = sequence.test.in_sequence(map(failures, self._worth_testing(runner, sequence)))
        return trials[first : first + tested.passed]

    def _worth_testing(self, runner: Runner, sequence: _Sequence) -> Iterator[float]:
        """The values that do well in a pilot, each quicker than the last; or else the best one.

        The pilot's episodes are thrown away, so the tests know nothing of this choice.
        """
        count = sequence.pilot_count
        if not count:
            yield from sequence.values
            return
        failures = {}
        last = None
        for value in sequence.values:
            wanted = [(value, seed) for seed in self._seeds(_PILOT_SEEDS, count)]
            pilot = trial_of(
                value, [*runner(wanted, f"Pilot of {value:g}")], sequence.test.confidence
            )
            failures[value] = pilot.failures
            is_quicker = not last or _time(pilot) < (1 - _LEAST_GAIN) * _time(last)
            if is_quicker and pilot.failures <= sequence.test.rate * count:
                last = pilot
                yield value
        if not last:
            yield min(failures, key=failures.__getitem__)

    def _trial(self, runner: Runner, sequence: _Sequence, value: float, allowed: int) -> Trial:
        """A value's episodes in order, until more than so many are `allowed` have failed."""
        seeds = self._seeds(_TEST_SEEDS, sequence.count)
        episodes: list[Episode] = []
        failed_seeds = []
        with closing(runner([(value, seed) for seed in seeds], f"Testing {value:g}")) as results:
            for episode in results:
                if episode.outcome != Outcome.SUCCESS:
                    failed_seeds.append(seeds[len(episodes)])
                episodes.append(episode)
                if len(failed_seeds) > allowed:
                    break
        trial = trial_of(value, episodes, sequence.test.confidence)
        return trial.model_copy(update={"failed_seeds": tuple(failed_seeds[:_SEEDS_KEPT])})

    def _seeds(self, first: int, count: int) -> range:
        first += self._goal.seed * _TEST_SEEDS
        return range(first, first + count)

    def _evidence(self, trials: list[Trial], chosen: int) -> Evidence:
        goal = self._goal
        return Evidence(
            failure=goal.failure, confidence=goal.confidence, trials=tuple(trials), chosen=chosen
        )
