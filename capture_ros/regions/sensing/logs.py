"""A sensor's log, as the robot would have estimated it while it ran."""

from collections.abc import Iterator

import numpy as np

from capture_ros.arrays import Array, chunk_slices
from capture_ros.errors import InputError
from capture_ros.files.logs import EstimatedLog, Log, label_changes
from capture_ros.regions.sensing.filter import StateFilter

_MAX_RUNS = 2000  # side by side


def runs_of(log: Log) -> tuple[Array, Array]:
    """The first row and the length of each run of a `log`, longest first."""
    firsts = np.flatnonzero(label_changes(log.runs))
    lengths = np.diff(firsts, append=len(log.runs))
    order = np.argsort(-lengths, kind="stable")
    return firsts[order], lengths[order]


def followed(
    tracker: StateFilter, log: Log, firsts: Array, lengths: Array
) -> Iterator[tuple[Array, Array]]:
    """Step a `tracker` through stretches of a `log`, of these `firsts` rows and falling `lengths`.

    Yields:
        The rows that it has reached, and how unlikely their measurements were.
    """
    for chunk in chunk_slices(len(firsts), _MAX_RUNS):
        rows = firsts[chunk]
        tracker.begin(np.zeros_like(log.actions[rows]), log.states[rows])
        for age in range(1, lengths[chunk][0]):
            rows = rows[: np.count_nonzero(lengths[chunk] > age)] + 1
            tracker.keep(len(rows))
            yield rows, tracker.update(log.actions[rows - 1], log.states[rows])


def estimated_log(tracker: StateFilter, log: Log, latency: int) -> EstimatedLog:
    """A `log` of measurements, with a `tracker`'s estimates as its states.

    Each row's `measured` state is from the row that is `latency` periods later, as that is when the
    sensor showed it. Rows in which the filter is still settling are left out.

    Raises:
        InputError: No run is long enough.
    """
    size = len(tracker.settings.drift)
    states, measured = np.full((2, len(log.runs), size), np.nan)
    for rows, _ in followed(tracker, log, *runs_of(log)):
        if tracker.is_settled:
            states[rows] = tracker.present()
        if tracker.age >= latency:
            measured[rows - latency] = tracker.measured(log.states[rows])
    kept = ~np.isnan(states[:, 0] + measured[:, 0])
    if not (np.diff(log.runs[kept]) == 0).any():
        needed = max(tracker.settings.settling, 1) + latency + 2
        raise InputError(f"the log has no run of {needed} rows; check 'episode' and 't'")
    fields = states, log.actions, log.runs, log.episodes, log.roles, measured
    return EstimatedLog(*(field[kept] for field in fields))
