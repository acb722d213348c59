"""Calibrating a base's stops on a log. One split fits the model and the widths; one scores."""

import math
from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array, chunk_slices, single
from capture_ros.conformal import GroupedScores, Proportion
from capture_ros.conformal.autocorrelation import Lags
from capture_ros.errors import InputError
from capture_ros.files.archive import another_task
from capture_ros.files.logs import Log
from capture_ros.regions.spec import RegionSpec
from capture_ros.regions.stopping import widths
from capture_ros.regions.stopping.base import SPEED
from capture_ros.regions.stopping.base_fitting import fit_base, fit_gauges
from capture_ros.regions.stopping.calibration import MAX_STEPS, NEAR, StopCalibration, watched_steps
from capture_ros.regions.stopping.drives import DriveLog, Drives
from capture_ros.regions.stopping.odometry import SPANS
from capture_ros.regions.windows import Windows, split

_TRAINING_SHARE = 0.35
_LEVELS = 8
_TAIL = 0.03  # of the scores, whose runs show how long a miss lasts
_USUAL_STOP = 2.5  # seconds
_LONGEST_STOP = 10.0
_SLACK = 0.3  # seconds that a tube outlasts its stop, for odometry that comes late
_MIN_WINDOWS = 20
_MAX_TRAINING = 2000
_MAX_SCORED = 30_000
_MAX_WIDTH_ROWS = 30_000
_CHUNK = 1024
_BEYOND = 1.05  # of the most that was logged
_LEAST_WIDTH = 5e-4  # metres and radians, as a parked robot's odometry may not move at all


def can_stop(spec: RegionSpec) -> bool:
    """Whether `spec` is of a base that has an outline, moves in the plane and can be stopped."""
    is_planar = len(spec.pose) - spec.has_heading == 2
    return bool(spec.footprint and is_planar and spec.action and not spec.setpoint_actions)


def require_stops(
    spec: RegionSpec, fitted: RegionSpec, stops: StopCalibration | None
) -> StopCalibration:
    """The `stops` that were fitted for the task `fitted`, to use with one of this `spec`.

    Raises:
        InputError: That task is of no base or of another, or there are no stops.
    """
    if not can_stop(spec):
        raise InputError(
            "a shield needs a base that is commanded by velocity; "
            "give the task a 'footprint', and a 'pose' of x, y and a heading"
        )
    if stops is None:
        raise InputError(
            "these regions have no stops: they were fitted with no 'footprint', by an earlier "
            "release, or on a log with next to no driving; fit them again"
        )
    for key in ("state", "action", "period", "pose", "world_frame"):
        if getattr(spec, key) != getattr(fitted, key):
            raise another_task("the regions", key)
    if stops.stop.tolist() != [spec.stop_values[name] for name in spec.action]:
        raise another_task("the regions", "stop")
    return stops


def fit_stops(
    spec: RegionSpec, log: Log, moving: Array, rng: np.random.Generator
) -> StopCalibration | None:
    """The stops of the base with this `spec`; None if its `log` has next to no driving.

    `moving` (n,) says where it drives, and `rng` divides the log.
    """
    drive_log = DriveLog(spec, log)
    splits = split(log, moving, math.ceil(_USUAL_STOP / spec.period), [_TRAINING_SHARE], rng)
    training, held_out = (_driven(one, moving) for one in splits)
    if min(len(training), len(held_out)) < _MIN_WINDOWS:
        return None
    training = training.sample(_MAX_TRAINING, rng)
    gauges, unexplained = fit_gauges(drive_log, training.rows)
    model, steering = fit_base(drive_log, training.rows, training.remaining, gauges, unexplained)
    scorer = _Scorer(drive_log, gauges, model, steering)
    speeds, steps = scorer.levels(training)
    weights = scorer.weights(replace(training, steps=steps[-1]))
    lengths = [*steps, watched_steps(spec.period)]
    held_out = replace(held_out.sample(_MAX_SCORED, rng), steps=max(lengths))
    scores, peaks = scorer.scores(held_out, weights)
    groups = []
    inflation = []
    for length, chosen in zip(lengths, _members(held_out, peaks, speeds, lengths), strict=True):
        groups.append(scores[length - 1, chosen])
        inflation.append(min(_inflation(groups[-1], held_out.take(chosen)), float(length)))
    labels = np.repeat(np.arange(len(groups)), [*map(len, groups)])
    actions = drive_log.actions[np.append(training.rows, held_out.rows)]
    extremes = np.abs(np.quantile(actions, [[0, 1], [0.01, 0.99]], axis=0))
    bounds = np.minimum(_BEYOND * extremes[0], extremes[1] / NEAR)
    bounds *= [-1.0 * (actions.min(axis=0) < 0), actions.max(axis=0) > 0]
    return StopCalibration(
        model=model,
        steering=steering,
        gauges=gauges,
        needs_poses=bool(unexplained[0] > 0.5),
        weights=weights,
        speeds=speeds,
        steps=steps,
        scores=GroupedScores.collect(np.concatenate(groups), labels, len(groups)),
        inflation=np.array(inflation),
        logged_speeds=np.sort(peaks[0]).astype(float),
        stop=drive_log.stop,
        bounds=bounds,
    )


def check_stops(
    spec: RegionSpec,
    stops: StopCalibration,
    log: Log,
    moving: Array,
    alpha: float,
    rng: np.random.Generator,
) -> list[Proportion]:
    """How many windows of a `log` stay in their tubes, at each level that `alpha` supports.

    They are scored as those that calibrated the `stops` were. `spec`, `moving` and `rng` are as for
    `fit_stops`.
    """
    thresholds = stops.reach(alpha).thresholds
    windows = _driven(Windows.of(log, int(stops.steps.max())), moving).sample(_MAX_SCORED, rng)
    if not len(windows):
        return [Proportion(0, 0)] * len(thresholds)
    scorer = _Scorer(DriveLog(spec, log), stops.gauges, stops.model, stops.steering)
    scores, peaks = scorer.scores(windows, stops.weights)
    members = _members(windows, peaks, stops.speeds, [*stops.steps])
    held = []
    for threshold, length, chosen in zip(thresholds, stops.steps, members, strict=False):
        own, rows = scores[length - 1, chosen], windows.rows[chosen]
        held.append(Proportion.of(own <= threshold, rows, log.runs[rows], own))
    return held


def _driven(windows: Windows, moving: Array) -> Windows:
    """Those that start in motion, with enough poses behind them to give a speed."""
    return windows.take(moving[windows.rows] & (windows.earlier >= SPANS[-1]))


def _members(windows: Windows, peaks: Array, speeds: Array, lengths: list[int]) -> list[Array]:
    """For each group, whether each window (n,) lasts its length, and reaches half of its speed."""
    return [
        (windows.remaining >= length) & (peaks[length] >= least)
        for length, least in zip(lengths, [0, *speeds[1:] / 2, 0], strict=False)
    ]


def _inflation(scores: Array, windows: Windows) -> float:
    """How many of these overlapping `windows` are worth one, by the worst of their `scores`."""
    if not len(scores):
        return 1.0
    is_worst = GroupedScores.collect(scores).p_values(scores) <= _TAIL
    return Lags(windows.rows).correlation_time(is_worst).sampled


class _Scorer:
    """Rolls a fitted base out over windows of a `log`."""

    def __init__(self, log: DriveLog, gauges: Array, model: Array, steering: int) -> None:
        self._log = log
        self._gauges = gauges
        self._models = widths.variants(model)
        self._steering = steering

    def _paths(self, drives: Drives) -> Array:
        state = drives.states(self._models[0], self._steering)
        inputs = drives.actions, drives.issued, drives.times
        return widths.roll_variants(self._models, self._steering, state, *inputs)

    def levels(self, windows: Windows) -> tuple[Array, Array]:
        """Each level's speed (L,), and the steps (L,) that even a worse base takes to stop."""
        period = self._log.period
        longest = min(math.ceil(_LONGEST_STOP / period), MAX_STEPS // 2)
        drives = self._log.drives(windows.rows[:: len(windows) // 500 + 1], longest, self._gauges)
        drives.actions[1 - longest :] = 0
        paths = self._paths(drives)
        peaks = paths[0, :, SPEED].max(axis=0)
        taken = np.mean([widths.steps_to_rest(path, period) for path in paths[:3]], axis=0)
        taken = np.maximum(taken, widths.steps_to_rest(paths[0], period))
        speeds = _BEYOND * max(float(peaks.max()), 1e-3) * np.arange(1, _LEVELS + 1) / _LEVELS
        steps = [
            taken[peaks <= max(speed, peaks.min())].max() + _SLACK / period for speed in speeds
        ]
        return speeds, np.ceil(steps).astype(np.int64).clip(max=MAX_STEPS)

    def _errors(self, windows: Windows) -> tuple[Array, Array, Array]:
        """The errors (T, 3, n), the width terms (T, TERMS, n) and the speeds (T + 1, n)."""
        drives = self._log.drives(windows.rows, windows.steps, self._gauges)
        paths = self._paths(drives)
        errors = np.abs(widths.path_errors(paths[0], drives.poses))
        return errors, widths.width_terms(paths), paths[0, :, SPEED]

    def weights(self, windows: Windows) -> Array:
        """The weights (3, TERMS) with which the width terms follow the errors of `windows`."""
        windows = windows.take(slice(0, None, len(windows) * windows.steps // _MAX_WIDTH_ROWS + 1))
        errors, terms, _ = self._errors(windows)
        errors, terms = (
            one.swapaxes(0, 1)[:, windows.valid].astype(float) for one in (errors, terms)
        )
        weights = np.array([widths.fit_weights(terms, one) for one in errors])
        weights[:, 0] = np.maximum(weights[:, 0], _LEAST_WIDTH)
        return single(weights)

    def scores(self, windows: Windows, weights: Array) -> tuple[Array, Array]:
        """The score (T, n) of `windows` up to each step, and their top speed (T + 1, n) by then."""
        parts = []
        for chunk in chunk_slices(len(windows), _CHUNK):
            errors, terms, speeds = self._errors(windows.take(chunk))
            parts.append(((errors / widths.half_widths(weights, terms)).max(axis=1), speeds))
        scores, peaks = (np.maximum.accumulate(np.hstack(one)) for one in zip(*parts, strict=True))
        return np.nan_to_num(scores.astype(float), nan=np.inf, posinf=np.inf), peaks
