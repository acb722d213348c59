"""Logged episodes as trajectories, kept apart by what they may be used for."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.logs import Log, Role
from capture_ros.trajectories.repeats import first_of_each
from capture_ros.trajectories.setpoints import off_the_origin, relative
from capture_ros.trajectories.spec import ClosedLoopSpec

Episode = tuple[Role, Array]
_FEWEST_GROUPS = 10  # fewer clusters of unmarked starts are where the robot usually begins
_logger = logging.getLogger(__name__)


class Logged(NamedTuple):
    """Trajectories (T, d) for `training`, and for `calibration`."""

    training: list[Array]
    calibration: list[Array]


def read_runs(paths: Sequence[Path], spec: ClosedLoopSpec, whole: bool) -> list[Episode]:
    """Each episode's role, and its states relative to its setpoint, until that changes.

    An episode is `whole`, or ends at its first gap. A start that was run again counts once.
    """
    if not paths:
        return []
    from capture_ros.files.log_files import read_closed_loop_logs

    episodes: list[Episode] = []
    as_logged: dict[Path, list[Array]] = {}
    for path, log in zip(paths, read_closed_loop_logs(paths, spec), strict=True):
        episodes += (own := _episodes(log, spec, whole))
        if not log.actions.size:
            as_logged[path] = [states for _, states in own]
    if as_logged and (where := off_the_origin(spec, [*chain(*as_logged.values())])):
        names = spec.setpoint_actions or [f"setpoint_{name}" for name in spec.setpoint]
        raise InputError(
            f"{next(iter(as_logged))}: its episodes settle at {where}, and it gives no setpoint; "
            f"add the columns {', '.join(names)}"
        )
    return _without_repeats(spec, episodes)


def _episodes(log: Log, spec: ClosedLoopSpec, whole: bool) -> list[Episode]:
    applied = np.append(log.runs[1:] == log.runs[:-1], False)  # a run's last action is unused
    episodes = []
    for rows in np.split(np.arange(len(log.runs)), np.flatnonzero(np.diff(log.episodes)) + 1):
        rows = rows[applied[rows].argmax() :] if log.actions.size else rows  # once it is set
        kept = rows if whole else rows[log.runs[rows] == log.runs[rows[0]]]
        setpoint = log.actions[rows[0]]
        same = np.isclose(log.actions[kept], setpoint, rtol=1e-9, atol=1e-9).all(axis=1)
        if (moved := applied[kept] & ~same).any():
            kept = kept[: moved.argmax() + 1]
        episodes.append((Role(log.roles[rows[0]]), relative(spec, log.states[kept], setpoint)))
    return episodes


def _without_repeats(spec: ClosedLoopSpec, episodes: list[Episode]) -> list[Episode]:
    """Runs from one start are not independent draws, and none may train what another tests."""
    paths = [path for _, path in episodes]
    roles, rows = np.array([role for role, _ in episodes]), np.arange(len(episodes))
    groups = first_of_each(spec, paths, _FEWEST_GROUPS)
    marked = rows[roles == Role.CALIBRATION]
    kept = (groups == rows) & ~np.isin(groups, groups[marked])
    kept[marked[first_of_each(spec, [paths[row] for row in marked], 2)]] = True
    if not kept.all():
        _logger.warning("Left out %d episodes that repeat the start of another", (~kept).sum())
    return [episodes[row] for row in rows[kept]]


def divide(runs: list[Episode], held_out: int, rng: np.random.Generator) -> Logged:
    """Marked runs keep their roles. Only if none is marked do `held_out` random ones calibrate."""
    runs = [runs[index] for index in rng.permutation(len(runs))]
    if all(role == Role.UNMARKED for role, _ in runs):
        if runs and held_out >= len(runs):
            raise InputError(
                f"the logs hold {len(runs)} episodes, and {held_out} are to calibrate; "
                "log more, each under its own 'episode' and from a new start"
            )
        return Logged([path for _, path in runs[held_out:]], [path for _, path in runs[:held_out]])
    return Logged(
        [path for role, path in runs if role != Role.CALIBRATION],
        [path for role, path in runs if role == Role.CALIBRATION],
    )
