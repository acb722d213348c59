"""The table that `capture regions query` prints."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array, checked
from capture_ros.cli.printing import csv_numbers, csv_rows
from capture_ros.cli.queries import read_actions, read_outcomes
from capture_ros.errors import InputError
from capture_ros.files.headings import Headings
from capture_ros.files.log_tables import read_log
from capture_ros.files.logs import Log
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table, read_queries
from capture_ros.regions import RegionPredictor
from capture_ros.regions.coverage import kind_names


def answer_table(
    predictor: RegionPredictor, path: Path, step: int, rng: np.random.Generator
) -> str:
    """CSV of each query's bounding box and, if it gives an outcome, whether that is inside.

    Args:
        predictor: The fitted regions.
        path: A table of states and actions. An action holds until a column NAME_h changes it.
            If it has times, as a log does, the rows before a query are its history.
        step: How many steps ahead.
        rng: Draws the model's particles.
    """
    predictor.require_step(step)
    spec = predictor.system.spec
    names = kind_names(predictor.system.space)
    table = read_queries(path, spec.state + spec.action)
    states = checked(table.numbers(spec.state), spec.state, str(path))
    actions = read_actions(table, spec, step)
    header = [f"{name}_{side}" for name in spec.configuration for side in ("lower", "upper")]
    outcomes = read_outcomes(table, spec)
    if outcomes is not None:
        header += ["inside", "stratum"]
    boxes = np.empty((len(table), len(spec.configuration), 2))
    endings = np.full(len(table), "\n", object)
    # What follows a box: a row for outside and one for inside, with a column for each kind.
    verdicts = np.array([[csv_rows([["", inside, name]]) for name in names] for inside in (0, 1)])
    for rows, history in _groups(predictor, table, states, step):
        batch = predictor.predict(states[rows], actions[rows], rng, history=history)
        boxes[rows] = np.stack(batch.bounds(step - 1), axis=2)
        if outcomes is not None:
            inside, kinds = batch.contains(np.tile(outcomes[rows].T, (step, 1, 1)))
            endings[rows] = verdicts[inside[-1].astype(int), kinds[-1]]
    lines = csv_numbers([*boxes.reshape(-1, 2 * boxes.shape[1]).T]).splitlines()
    return csv_rows([header]) + "".join(map(str.__add__, lines, endings))


def _groups(
    predictor: RegionPredictor, table: Table, states: Array, step: int
) -> Iterator[tuple[Array, tuple[Array, Array] | None]]:
    """The table's rows in chunks, each with their history, or with None."""
    memory = predictor.with_history.memory
    rows = np.arange(len(table))
    has_history = np.zeros(len(rows), bool)
    log = _as_log(table, predictor.system.spec, states) if memory > 1 else None
    if log:
        has_history = rows - np.searchsorted(log.runs, log.runs) >= memory
        for chunk in predictor.chunks(int(has_history.sum()), step + memory):
            earlier = rows[has_history][chunk, None] - np.arange(memory, 0, -1)
            yield earlier[:, -1] + 1, (log.states[earlier], log.actions[earlier])
    rows = rows[~has_history]
    yield from ((rows[chunk], None) for chunk in predictor.chunks(len(rows), step))


def _as_log(table: Table, spec: Signals, states: Array) -> Log | None:
    """The table as a log, if it has times, and they put its rows one period apart and in order."""
    with suppress(InputError):
        if Headings(table, spec).time():
            log = read_log(table.source, table.source, spec)
            return log if np.array_equal(log.states, states) else None
    return None
