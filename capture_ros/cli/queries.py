"""The optional columns of a table of queries: setpoints, later actions and outcomes."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.headings import Column, Headings, letters, setpoint_headings
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table
from capture_ros.regions.spec import RegionSpec
from capture_ros.trajectories.setpoints import fill_states

_LIKE_NEXT = ("after", "new", "outcome")


def read_setpoints(table: Table, task: Signals) -> Array:
    """Each row's setpoint as a whole state (n, d), which is the origin if the table gives none."""
    headings = setpoint_headings(table, task)
    return fill_states(task, headings, table.numbers([*headings.values()]))


def read_actions(table: Table, task: Signals, steps: int) -> Array:
    """Each row's actions (n, steps, m). An action holds until a column NAME_h changes it."""
    columns = [
        Column(f"{name}_{step}", (f"{step}", f"0{step}", f"step{step}"), (f"t{step}",), name)
        for step in range(1, steps + 1)
        for name in task.action
    ]
    headings = Headings(table, task)
    found = np.array(headings.find_each(columns * (steps > 1)), object).reshape(steps, -1)
    held, actions = list(task.action), []
    for step, row in enumerate(found):
        for place, heading in enumerate(row):
            if heading and step == 0:  # the steps may have been counted from 0
                raise headings.near_miss(heading, f"{task.action[place]}_2")
            held[place] = heading or held[place]
        actions.append(table.numbers(held))
    return np.stack(actions, axis=1)


def read_outcomes(table: Table, task: RegionSpec) -> Array | None:
    """The configurations (n, c) in the columns next_NAME, or None if the table has none."""
    headings = Headings(table, task)
    columns = [Column(f"next_{name}", ("next",), _LIKE_NEXT, name) for name in task.configuration]
    others = {letters(f"next_{name}") for name in task.state if name not in task.configuration}
    headings.spare = [heading for heading in headings.spare if letters(heading) not in others]
    found = headings.find_each(columns)
    if not any(found):
        return None
    return table.numbers([own or column.name for own, column in zip(found, columns, strict=True)])
