"""A table of the outcomes of real missions, and what it shows whenever it is looked at."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.certify.search import Episode, Goal, quickest, trial_of
from capture_ros.conformal import RateTest
from capture_ros.errors import InputError
from capture_ros.files.tables import Table, read_words
from capture_ros.runtime.evidence import Evidence
from capture_ros.tasks import Outcome

_WORDS = {
    Outcome.SUCCESS: "success succeeded ok pass passed arrived",
    Outcome.FAILURE: "failure failed fail aborted crash crashed collision",
    Outcome.TIMEOUT: "timeout timedout",
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}
_logger = logging.getLogger(__name__)


def read_outcomes(outcomes: Any) -> Table:
    """The table in `outcomes`: a file's path, a DataFrame or a mapping of columns."""
    if isinstance(outcomes, str | Path):
        table = read_words(Path(outcomes), ["outcome"])
    else:
        table = Table.of("the outcomes", outcomes)
    if not len(table):
        raise InputError(f"{table.source}: has no row; add one for each mission")
    return table.without_units(["seconds"])


def outcome_evidence(table: Table, knob: str, goal: Goal) -> Evidence:
    """Test the missions in a `table` against a `goal`, for each value in its column `knob`, if any.

    Settings are tested in the order in which they were first run, which no later outcome changes.

    Raises:
        InputError: A cell is bad.
    """
    values = table.numbers([knob])[:, 0].tolist() if knob else [None] * len(table)
    episodes: dict[float | None, list[Episode]] = {}
    for value, episode in zip(values, _episodes(table), strict=True):
        episodes.setdefault(value, []).append(episode)
    trials = [trial_of(value, runs, goal.confidence) for value, runs in episodes.items()]
    test = RateTest(goal.failure, goal.confidence, anytime=True)
    reached, passed = test.in_sequence(trial.failed for trial in trials)
    if len(reached) < len(trials):
        _logger.warning(
            "%s = %g has not passed, so the settings that were first run after it do not count",
            knob,
            trials[passed].value,
        )
    return Evidence(
        failure=goal.failure,
        confidence=goal.confidence,
        anytime=True,
        trials=tuple(trials[: len(reached)]),
        chosen=trials.index(quickest(trials[:passed])) if passed else 0,
    )


def _episodes(table: Table) -> list[Episode]:
    """One for each row. Only a success's `seconds` are read."""
    words = table.column("outcome").astype("string").fillna("")
    outcomes = []
    for row, word in enumerate(words.str.lower().str.replace(r"[ _-]", "", regex=True)):
        if word not in _OUTCOMES:
            raise table.fault(row, "outcome", "write success, failure or timeout")
        outcomes.append(_OUTCOMES[word])
    seconds = np.full(len(table), np.nan)
    succeeded = np.array([outcome == Outcome.SUCCESS for outcome in outcomes])
    if "seconds" in table:
        seconds[succeeded] = table.take(succeeded).numbers(["seconds"], may_be_blank=True)[:, 0]
    for row in np.flatnonzero(seconds < 0).tolist():
        raise table.fault(row, "seconds", "give how long the mission took")
    return [*map(Episode, outcomes, seconds.tolist())]
