"""A table of the outcomes of real missions, and what it shows whenever it is looked at."""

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
    words = (
        table.column("outcome").astype("string").str.lower().str.replace(r"[ _-]", "", regex=True)
    )
    outcomes = [_OUTCOMES.get(word) for word in words.fillna("")]
    seconds = np.full(len(table), np.nan)
    if "seconds" in table:
        seconds = table.numbers(["seconds"], may_be_blank=True)[:, 0]
    values = table.numbers([knob])[:, 0].tolist() if knob else [None] * len(table)
    episodes: dict[float | None, list[Episode]] = {}
    for row, outcome in enumerate(outcomes):
        if outcome is None:
            raise table.fault(row, "outcome", "write success, failure or timeout")
        if seconds[row] < 0:
            raise table.fault(row, "seconds", "give how long the mission took")
        episodes.setdefault(values[row], []).append(Episode(outcome, float(seconds[row])))
    trials = [trial_of(value, runs, goal.confidence) for value, runs in episodes.items()]
    test = RateTest(goal.failure, goal.confidence, anytime=True)
    reached, passed = test.in_sequence(trial.failed for trial in trials)
    return Evidence(
        failure=goal.failure,
        confidence=goal.confidence,
        anytime=True,
        trials=tuple(trials[: len(reached)]),
        chosen=trials.index(quickest(trials[:passed])) if passed else 0,
    )
