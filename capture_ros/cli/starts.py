"""A table of states to ask a verifier or bands about."""

from pathlib import Path

import numpy as np

from capture_ros.arrays import Array, checked
from capture_ros.cli.queries import read_setpoints
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals
from capture_ros.files.tables import read_queries


def read_starts(path: Path, spec: Signals) -> tuple[Array, Array]:
    """Each row's state (n, d) relative to its setpoint, and that setpoint as a whole state."""
    table = read_queries(path, spec.state)
    states = checked(table.numbers(spec.state), spec.state, str(path))
    setpoints = read_setpoints(table, spec)
    if np.delete(setpoints, spec.axes(spec.setpoint), axis=1).any():
        raise InputError(f"{path}: the task's setpoint may only move {list(spec.setpoint)}")
    return states - setpoints, setpoints
