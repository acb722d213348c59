"""What a fit found, and what its log lacks, in the user's words."""

import math
from itertools import combinations, permutations

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.conformal import scores_needed
from capture_ros.files.logs import Log, label_changes
from capture_ros.regions.pose import turned
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.rest import moving_rows
from capture_ros.regions.system import System

_MARGIN_OF_ERROR = 0.02  # of the coverage, at 95% confidence, that counts as enough data
_SPEED_SECONDS = 0.5  # over which a logged speed is taken
_IDLE = 0.05  # of an action's largest size
_STOPPED = 0.1  # of the top speed, under which a stop has been seen through
_STOPPED_FROM = 0.7  # of the top speed, under which a log lacks fast stops
_TOGETHER = 0.25  # of two actions' largest sizes, under which a log lacks them together
_EXPLAINED_BY_TURNING = 0.5  # of the travel, for a log to suggest a pose


def advice(predictor: RegionPredictor, log: Log | None = None) -> list[str]:
    """A sentence for each way in which `predictor`, or the `log` it was fitted on, falls short."""
    system = predictor.system
    lines = _thin_kinds(predictor)
    if log is not None:
        lines += [f"The log has {gap}." for gap in _gaps(system, log)]
        if not system.pose and (pose := suggested_pose(system, log)):
            lines.append(
                f"The robot moves along its '{pose[2]}'. If it would move alike anywhere, add "
                f"'pose: [{', '.join(pose)}]' to the task, so that regions move and turn with it."
            )
    return lines


def _thin_kinds(predictor: RegionPredictor) -> list[str]:
    calibration = predictor.with_history.calibration
    alpha = calibration.alpha
    minimum = scores_needed(alpha)
    enough = max(minimum, math.ceil(1.96**2 * alpha * (1 - alpha) / _MARGIN_OF_ERROR**2))
    counts = (calibration.counts - calibration.rest_counts).min(axis=0).tolist()
    dependence = calibration.dependence[len(calibration.dependence) // 2 - 1]  # furthest, moving
    steps = "calibration steps" + " in motion" * calibration.has_rest
    lines = []
    for name, count in zip(predictor.system.space.kinds, counts, strict=True):
        effective = dependence.effective(count)
        if not count:
            lines.append(f"'{name}' never occurs, so is unbounded; log {2 * enough:,} steps there.")
        elif effective < enough:
            effect = f"is unbounded, as it needs {minimum}" if count < minimum else "is thin"
            worth = f", worth {effective:,.0f} independent ones" * (effective < count / 2)
            lines.append(
                f"'{name}' has {count:,} {steps}{worth}, and {effect}; "
                f"a log {_rounded_up(enough / effective):,g} times "
                f"as long would bring its coverage within {100 * _MARGIN_OF_ERROR:g} points."
            )
    return lines


def _rounded_up(value: float) -> float:
    """To two significant figures."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / unit) * unit


def _gaps(system: System, log: Log) -> list[str]:
    """What the robot may well do, and never did."""
    spec = system.spec
    moving = moving_rows(system, log)
    gaps = []
    if moving.mean() < 0.5:
        seconds = moving.sum() * spec.period
        gaps.append(f"only {seconds:,.0f} s in motion, of {len(moving) * spec.period:,.0f} s")
    applied = np.append(np.diff(log.runs) == 0, False)
    actions = np.abs(log.actions - [spec.stop.get(name, 0.0) for name in spec.action])
    largest = actions[applied].max(axis=0)
    shares = actions / np.where(largest > 0, largest, 1)
    for first, second in combinations(np.flatnonzero(largest), 2):
        together = np.minimum(shares[:, first], shares[:, second])[applied].max()
        if together < _TOGETHER:
            sizes = max(together, _IDLE) * largest
            gaps.append(
                f"no '{spec.action[first]}' over {sizes[first]:.2g} together with "
                f"'{spec.action[second]}' over {sizes[second]:.2g}"
            )
    if system.pose and spec.action and not spec.setpoint_actions:
        gaps += _driving_gaps(system, log, applied & (shares <= _IDLE).all(axis=1))
    return gaps


def _driving_gaps(system: System, log: Log, is_stopping: Array) -> list[str]:
    """Stops and directions that are missing. The stop is commanded where `is_stopping`."""
    span = math.ceil(_SPEED_SECONDS / system.spec.period)
    rows = span + np.flatnonzero(log.runs[span:] == log.runs[:-span])
    if not len(rows):
        return []
    before = system.pose.to_local(log.states[rows - span].T, log.states[rows].T)
    velocities = -before[system.pose.positions] / (span * system.spec.period)
    speeds = np.linalg.norm(velocities, axis=0)
    top = np.quantile(speeds, 0.99)
    is_stopping = is_stopping[rows]
    bouts = np.cumsum(label_changes(is_stopping) | label_changes(log.runs[rows]))
    finished = bouts[is_stopping & (speeds < _STOPPED * top)]
    stopped_from = speeds[np.isin(bouts, finished)].max(initial=0)
    gaps = []
    if stopped_from < _STOPPED_FROM * top:
        origin = f" from over {stopped_from:.2g} m/s" * bool(stopped_from > _STOPPED * top)
        gaps.append(f"no stops{origin}, though it reaches {top:.2g} m/s")
    if system.spec.has_heading and np.quantile(velocities[0], 0.001) > -_IDLE * top:
        gaps.append("no driving backwards")
    return gaps


def suggested_pose(system: System, log: Log) -> tuple[str, str, str] | None:
    """The x, y and heading of a `system` whose steps in a `log` lie along an angle, if any do."""
    spec = system.spec
    if len(system.space.kinds) > 1:
        return None
    rows = np.flatnonzero(np.diff(log.runs) == 0)[:: len(log.runs) // 20_000 + 1]
    steps = wrap(log.states[rows + 1] - log.states[rows], system.is_angle)
    lengths = [name for name in spec.configuration if name not in spec.angles]
    best = _EXPLAINED_BY_TURNING
    pose = None
    for heading in spec.angles:
        for pair in permutations(lengths, 2):
            x, y = steps[:, spec.axes(pair)].T
            along, across = turned(x, y, -log.states[rows, spec.state.index(heading)])
            # It is the size of the mean of the doubled direction, so reversing counts too.
            gain = abs(((along + 1j * across) ** 2).sum()) / ((x * x + y * y).sum() + 1e-300)
            if gain > best:
                best = gain
                pose = (*pair, heading)
    return pose
