"""Tables of queries, and their optional columns: setpoints, constants, later actions and outcomes.

In shapes, n counts the rows, and d, m and c the task's state, action and configuration names.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.files.headings import Column, Headings, letters, setpoint_headings
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table, read_queries
from capture_ros.regions.spec import RegionSpec
from capture_ros.trajectories.setpoints import fill_states
from capture_ros.trajectories.spec import ClosedLoopSpec

_LIKE_NEXT = ("after", "new", "outcome")


class Queries(NamedTuple):
    """n `states` (n, d), their `setpoints` (n, d), and their values of any uncertain `constants`.

    Those have a column for each, with NaN where none is given. They are None if the task has none.
    """

    states: Array
    setpoints: Array
    constants: Array | None

    def take(self, rows: slice | int) -> "Queries":
        """These `rows`, or that one."""
        constants = None if self.constants is None else self.constants[rows]
        return Queries(self.states[rows], self.setpoints[rows], constants)


def read_states(path: Path, spec: ClosedLoopSpec) -> Queries:
    """The queries for `spec` in the table at `path`.

    A setpoint is the origin if the table gives none. Raises InputError for a bad table.
    """
    table = read_queries(path, spec.state).without_units((*spec.setpoint_actions, *spec.constants))
    states = checked(table.numbers(spec.state), spec.state, str(path))
    headings = setpoint_headings(table, spec)
    setpoints = fill_states(spec, headings, table.numbers([*headings.values()]))
    return Queries(states, setpoints, _read_constants(table, spec) if spec.constants else None)


def _read_constants(table: Table, spec: ClosedLoopSpec) -> Array:
    values = np.full((len(table), len(spec.constants)), np.nan)
    columns = [Column(name, (letters(name),)) for name in spec.constants]
    for place, heading in enumerate(Headings(table, spec).find_each(columns)):
        if heading:
            values[:, place] = table.numbers([heading], may_be_blank=True)[:, 0]
    return values


def read_starts(path: Path, spec: ClosedLoopSpec) -> Queries:
    """As `read_states` of `path` and `spec`, with each state relative to its setpoint.

    Raises InputError too for a setpoint that moves a state which the task's does not.
    """
    states, setpoints, constants = read_states(path, spec)
    if np.delete(setpoints, spec.setpoint_axes, axis=1).any():
        raise InputError(f"{path}: the task's setpoint may only move {list(spec.setpoint)}")
    return Queries(states - setpoints, setpoints, constants)


def read_actions(table: Table, task: Signals, steps: int) -> Array:
    """The actions (n, `steps`, m) of `task` in `table`. Each holds until a column NAME_h follows.

    Raises InputError for a bad cell, or a heading that may be meant for one of those.
    """
    columns = [
        Column(f"{name}_{step}", (f"{step}", f"0{step}", f"step{step}"), (f"t{step}",), name)
        for step in range(1, steps + 1)
        for name in task.action
    ]
    headings = Headings(table, task)
    matched = np.array(headings.find_each(columns * (steps > 1)), object).reshape(steps, -1)
    held = list(task.action)
    actions = []
    for step, row in enumerate(matched):
        for place, heading in enumerate(row):
            if heading and step == 0:  # the steps may have been counted from 0
                raise headings.near_miss(heading, f"{task.action[place]}_2")
            held[place] = heading or held[place]
        actions.append(table.numbers(held))
    return np.stack(actions, axis=1)


def read_outcomes(table: Table, task: RegionSpec) -> Array | None:
    """The configurations (n, c) of `task` in the columns next_NAME, if `table` has any."""
    headings = Headings(table, task)
    columns = [Column(f"next_{name}", ("next",), _LIKE_NEXT, name) for name in task.configuration]
    others = {letters(f"next_{name}") for name in task.state if name not in task.configuration}
    headings.spare = [heading for heading in headings.spare if letters(heading) not in others]
    matched = headings.find_each(columns)
    if not any(matched):
        return None
    pairs = zip(matched, columns, strict=True)
    return table.numbers([heading or column.name for heading, column in pairs])
