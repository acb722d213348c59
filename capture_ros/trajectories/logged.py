"""Logged episodes as trajectories, kept apart by what they may be used for."""

import logging
from itertools import chain, compress

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.log_files import Logs, read_closed_loop_logs
from capture_ros.files.logs import Log, Role
from capture_ros.trajectories.constants import Cells
from capture_ros.trajectories.repeats import group_repeats
from capture_ros.trajectories.setpoints import relative, settling_offset
from capture_ros.trajectories.spec import ClosedLoopSpec

Episode = tuple[Role, Array]
_MIN_GROUPS = 10  # fewer clusters of unmarked starts are where the robot usually begins
_logger = logging.getLogger(__name__)


def read_trajectories(logs: Logs | None, spec: ClosedLoopSpec, across_gaps: bool) -> list[Episode]:
    """Each episode's role, and its states (T, d) relative to its setpoint, until that changes.

    A start that was run again counts once. The task's uncertain constants, if it has any, follow
    each state.

    Args:
        logs: As `read_closed_loop_logs` takes them. None gives no episodes.
        spec: The closed loop's signals.
        across_gaps: Whether an episode goes on past its first dropped sample.

    Raises:
        InputError: A log is bad, changes a constant within an episode, or gives no setpoint though
            its episodes settle away from 0.
    """
    if logs is None:
        return []
    if isinstance(logs, np.random.Generator):
        raise InputError("logs: is a random generator; give logs second, and pass it as rng=")
    constants = spec.constants
    spec = spec.extended()
    episodes: list[Episode] = []
    without_setpoint: dict[object, list[Array]] = {}
    for label, log in read_closed_loop_logs(logs, spec):
        logged = _episodes(log, spec, across_gaps)
        for name, axis in zip(constants, spec.axes(constants), strict=True):
            if any(np.ptp(states[:, axis]) for _, states in logged):
                raise InputError(f"{label}: '{name}' changes within an episode; give it one value")
        episodes += logged
        if not log.actions.size:
            without_setpoint[label] = [states for _, states in logged]
    if without_setpoint and (rest := settling_offset(spec, [*chain(*without_setpoint.values())])):
        names = spec.setpoint_actions or [f"setpoint_{name}" for name in spec.setpoint]
        raise InputError(
            f"{next(iter(without_setpoint))}: its episodes settle at {rest}, and it gives no "
            f"setpoint; add the columns {', '.join(names)}"
        )
    return _without_repeats(spec, episodes)


def _episodes(log: Log, spec: ClosedLoopSpec, across_gaps: bool) -> list[Episode]:
    applied = np.append(log.runs[1:] == log.runs[:-1], False)  # a run's last action is unused
    episodes = []
    for rows in np.split(np.arange(len(log.runs)), np.flatnonzero(np.diff(log.episodes)) + 1):
        if log.actions.size:
            rows = rows[applied[rows].argmax() :]  # from when the setpoint is first given
        first = rows[0]
        if not across_gaps:
            rows = rows[log.runs[rows] == log.runs[first]]
        setpoint = log.actions[first]
        unchanged = np.isclose(log.actions[rows], setpoint, rtol=1e-9, atol=1e-9).all(axis=1)
        changed = applied[rows] & ~unchanged
        if changed.any():
            rows = rows[: changed.argmax() + 1]
        episodes.append((Role(log.roles[first]), relative(spec, log.states[rows], setpoint)))
    return episodes


def _without_repeats(spec: ClosedLoopSpec, episodes: list[Episode]) -> list[Episode]:
    """Runs from one start are not independent draws, and none may train what another tests."""
    paths = [path for _, path in episodes]
    marked = np.flatnonzero([role == Role.CALIBRATION for role, _ in episodes])
    groups = group_repeats(spec, paths, _MIN_GROUPS)
    kept = (groups == np.arange(len(paths))) & ~np.isin(groups, groups[marked])
    kept[marked[group_repeats(spec, [paths[row] for row in marked], 2)]] = True
    if not kept.all():
        _logger.warning("Left out %d episodes that repeat the start of another", (~kept).sum())
    return [episodes[row] for row in np.flatnonzero(kept)]


def split_episodes(
    spec: ClosedLoopSpec, episodes: list[Episode], held_out: int, rng: np.random.Generator
) -> tuple[list[Array], list[Array]]:
    """Trajectories for training, and for calibration, each shuffled by `rng`.

    Marked `episodes` keep their roles. Only if none is marked do `held_out` random ones calibrate.
    If `spec` has uncertain constants, only episodes at a corner of their range can.

    Raises:
        InputError: That would leave none to train on.
    """
    shuffled = [episodes[index] for index in rng.permutation(len(episodes))]
    if spec.constants and episodes:
        return _split_at_corners(spec, shuffled, held_out / len(episodes))
    if any(role != Role.UNMARKED for role, _ in shuffled):
        training = [path for role, path in shuffled if role != Role.CALIBRATION]
        return training, [path for role, path in shuffled if role == Role.CALIBRATION]
    paths = [path for _, path in shuffled]
    if paths and held_out >= len(paths):
        raise InputError(
            f"the logs hold {len(paths)} episodes, and {held_out} are to calibrate; "
            "log more, each under its own 'episode' and from a new start"
        )
    return paths[held_out:], paths[:held_out]


def one_for_each_start(spec: ClosedLoopSpec, paths: list[Array]) -> Array:
    """Indices of `paths`, without those that repeat a start at other constants of `spec`."""
    return np.unique(_same_start(spec, paths)) if spec.constants else np.arange(len(paths))


def _same_start(spec: ClosedLoopSpec, paths: list[Array]) -> Array:
    return group_repeats(spec, [path[:, : len(spec.state)] for path in paths], _MIN_GROUPS)


def _split_at_corners(
    spec: ClosedLoopSpec, shuffled: list[Episode], share: float
) -> tuple[list[Array], list[Array]]:
    """A start may be run at several values, and must not train at one if it tests at another."""
    roles = np.array([role for role, _ in shuffled])
    paths = [path for _, path in shuffled]
    groups = _same_start(spec, paths)
    values = np.array([path[0, len(spec.state) :] for path in paths])
    tests = Cells(spec.constants).at_corners(values).any(axis=0)
    if (roles != Role.UNMARKED).any():
        tests &= roles == Role.CALIBRATION
    else:
        starts = np.unique(groups)  # in random order, as the episodes are
        tests &= np.isin(groups, starts[: round(share * len(starts))])
    trains = ~np.isin(groups, groups[tests])
    return [*compress(paths, trains)], [*compress(paths, tests)]
