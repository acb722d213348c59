"""Fitting the base's model to whole windows of a log, by least squares."""

import math
from itertools import product

import numpy as np

from capture_ros.arrays import Array, single
from capture_ros.regions.stopping import base
from capture_ros.regions.stopping.drives import DriveLog, Drives

_SECONDS = 2.0  # of a window
_MOMENTS = np.array([0.1, 0.2, 0.35, 0.5, 0.75, 1.0])  # of a window, at which errors count
_MAX_WINDOWS = 960
_TRIAL_WINDOWS = 240
_LONGEST_DEAD_TIME = 1.0
_NUDGE = 0.01  # of a parameter's unit, for its slope
_PRIOR = 0.1  # a parameter that is one unit from its guess counts as this usual error
_RESTARTS = 8
_LIMITS = slice(base.SPEEDING_UP, base.ROLLERS)
_BRAKES = [*range(base.BRAKING, base.BODY_LAG), base.GRIP, base.GRIP + 1]


class _Coordinates:
    """Offsets from a `guess`, of about one unit each. The positive parameters change by factors."""

    def __init__(self, guess: Array, action_sizes: Array, speeds: Array) -> None:
        self._guess = guess
        self._is_positive = np.zeros(len(guess), bool)
        self._is_positive[base.TOP : base.PIVOT] = True
        self._units = np.full(len(guess), 0.3)
        self._units[base.DEAD_TIME] = 0.2
        self._units[base.DEADBAND : base.TOP] = 0.05 * speeds[[0, 2]]
        self._units[base.PIVOT : base.CORRECTION] = 0.1, 0.1, 0.1 / max(speeds[0], 1) ** 2
        self._units[base.GAINS :] = np.outer(0.3 * speeds, 1 / action_sizes).ravel()
        lower, upper = np.array([[-np.inf], [np.inf]]).repeat(len(guess), axis=1)
        for first, last, most in [
            (base.DEAD_TIME, base.DEADBAND, _LONGEST_DEAD_TIME),
            (base.DEADBAND, base.TOP, np.inf),
            (base.UNDERSTEER, base.CORRECTION, np.inf),
            (base.CORRECTION, base.SLIDE, 1),
            (base.BLEND, base.GAINS, 1),
        ]:
            lower[first:last] = -1e-9
            upper[first:last] = most + 1e-9
        self.bounds = np.where(
            self._is_positive, [[-5], [5]], (np.array([lower, upper]) - guess) / self._units
        )

    def model(self, offsets: Array) -> Array:
        """The parameters at these `offsets`."""
        scaled = self._guess * np.exp(np.where(self._is_positive, offsets, 0))
        return single(np.where(self._is_positive, scaled, self._guess + offsets * self._units))


def fit_gauges(log: DriveLog, rows: Array) -> tuple[Array, Array]:
    """How the states outside the pose give the velocity, in these `rows` of a `log`.

    Returns:
        The weights (3, s), and the share (3,) of each velocity that they leave unexplained.
    """
    velocities = log.velocities[:, rows]
    gauges = _regression(log.others[rows].T, velocities)
    errors = gauges @ log.others[rows].T - velocities
    return gauges, (errors**2).sum(axis=1) / ((velocities**2).sum(axis=1) + 1e-12)


def fit_base(
    log: DriveLog, rows: Array, remaining: Array, gauges: Array, unexplained: Array
) -> tuple[Array, int]:
    """The parameters and the steering of the base that drove a `log`.

    Each way of steering is tried from two guesses on a few windows, and the best is fitted to all.

    Args:
        log: The log.
        rows: (n,). Where windows may start.
        remaining: (n,). How many steps each may have.
        gauges: As `fit_gauges` gives them.
        unexplained: Likewise.
    """
    steps = min(math.ceil(_SECONDS / log.period), int(np.median(remaining)))
    rows = rows[remaining >= steps]
    few, many = (
        log.drives(rows[:: math.ceil(len(rows) / most)], steps, gauges)
        for most in (_TRIAL_WINDOWS, _MAX_WINDOWS)
    )
    sizes = np.abs(log.actions[rows]).max(axis=0) + 1e-6
    trials = []
    for steering, is_slippery in product(_steerings(log.velocities[:, rows]), (False, True)):
        guess, speeds = _guess(log, rows, steering, is_slippery)
        guess[base.BLEND : base.GAINS] = np.tile(unexplained / 2, 2)
        coordinates = _Coordinates(guess, sizes, speeds)
        offsets, cost = _descend(few, coordinates, steering, np.zeros(len(guess)), 12)
        trials.append((cost, steering, offsets, coordinates))
    cost, steering, offsets, coordinates = min(trials, key=lambda trial: trial[0])
    # Which limit holds the base back is hard to tell from any one guess.
    shuffler = np.random.default_rng(0)
    for restart in range(_RESTARTS):
        start = offsets.copy()
        start[_LIMITS] = shuffler.uniform(-0.7, 0.7, len(start[_LIMITS]))
        start[base.WHEEL_RATE] += 4 * (restart % 2)
        start[base.ROLLERS] = shuffler.uniform(-3, 1)
        found, found_cost = _descend(few, coordinates, steering, start, 16)
        if found_cost < cost:
            offsets, cost = found, found_cost
    return coordinates.model(_descend(many, coordinates, steering, offsets, 30)[0]), steering


def _steerings(velocities: Array) -> list[int]:
    """The ways of steering that these `velocities` (3, n) allow: no car turns on the spot."""
    speeds, turns = np.hypot(*velocities[:2]), np.abs(velocities[2])
    on_the_spot = (speeds < 0.05 * speeds.max()) & (turns > 0.25 * turns.max())
    return [base.DIRECT] + [base.BY_ANGLE, base.BY_RADIUS] * bool(on_the_spot.mean() < 0.01)


def _regression(features: Array, targets: Array) -> Array:
    """The weights (k, f) that best give `targets` (k, n) from `features` (f, n)."""
    gram = features @ features.T
    return np.linalg.solve(gram + np.diag(1e-4 * gram.diagonal() + 1e-12), features @ targets.T).T


def _guess(log: DriveLog, rows: Array, steering: int, is_slippery: bool) -> tuple[Array, Array]:
    """A first model, whose wheels or else grip limit its acceleration; and the top speeds (3,)."""
    velocities = log.velocities[:, rows]
    longest = math.ceil(1.5 * _LONGEST_DEAD_TIME / log.period)
    delayed = log.actions[log.past(rows, np.arange(longest + 2)[:, None])].swapaxes(1, 2)
    smoothed = (delayed[:-2] + delayed[1:-1] + delayed[2:]) / 3
    gains = [_regression(actions, velocities) for actions in smoothed]
    misfits = ((np.array(gains) @ smoothed - velocities) ** 2).sum(axis=(1, 2))
    best = int(misfits.argmin())
    gain = gains[best]
    if steering == base.BY_ANGLE:
        gain[2] = _regression(smoothed[best] * velocities[0], velocities[2:])
    speeds = np.quantile(np.abs(gain @ delayed[0]), 0.99, axis=1) + 1e-3
    speeds[:2] = speeds[:2].max()
    span = math.ceil(0.3 / log.period)
    changes = np.abs(velocities - log.velocities[:, log.past(rows, span)]) / (span * log.period)
    rate, _, spin = np.quantile(changes, 0.98, axis=1) + 1e-3
    sharpest = 1.3 * speeds[2]
    if steering == base.BY_RADIUS:
        sharpest = np.quantile(np.abs(velocities[2]) / (np.abs(velocities[0]) + 0.1), 0.97) + 1e-3
    wheel_spin = spin if steering == base.DIRECT else 3 * sharpest
    wheels, grip = (2, 1) if is_slippery else (1.2, 1.6)
    track = min(rate / spin, 0.5 * speeds[0] / speeds[2])
    delay = best * log.period + 0.05
    model = np.zeros(base.GAINS + gain.size)
    model[base.DEAD_TIME] = min(0.45 * delay, 0.9 * _LONGEST_DEAD_TIME)
    model[base.TOP : base.LAG] = 1.3 * speeds[0], sharpest
    model[base.LAG : base.SPEEDING_UP] = 0.05 + 0.15 * delay
    model[base.SPEEDING_UP : base.BODY_LAG] = wheels * np.resize([rate, wheel_spin], 5)
    model[base.BODY_LAG : base.GRIP] = 0.04
    model[base.GRIP : base.WHEEL_TOP] = grip * rate, 3 * spin, 1
    model[base.WHEEL_TOP : base.PIVOT] = 1.2 * speeds[0], wheels * rate, track, 0.5
    model[base.CORRECTION : base.SLIDE] = 0.2 if is_slippery else 0.7
    model[base.GAINS :] = gain.ravel()
    return model, speeds


def _descend(
    drives: Drives, coordinates: _Coordinates, steering: int, start: Array, evaluations: int
) -> tuple[Array, float]:
    """The offsets that best explain some `drives`, and their cost.

    The prior weakens the brakes, so that the model stops no harder than the log has shown it can.
    """
    from scipy.optimize import least_squares

    steps = len(drives.poses)
    moments = np.unique(np.ceil(_MOMENTS * steps).astype(int))
    poses = drives.poses[moments - 1]
    travel = np.sqrt((poses**2).mean(axis=2, keepdims=True))
    travel[:, :2] = np.linalg.norm(travel[:, :2], axis=1, keepdims=True)
    usual = 0.003 + 0.03 * travel
    centre = np.zeros(len(start))
    centre[_BRAKES] = -3
    centre[base.WHEEL_RATE] = 3  # it couples the axes, so it is left out unless the log shows it
    path = np.empty((steps + 1, 6, poses.shape[2]), np.float32)

    def residuals(offsets: Array) -> Array:
        model = coordinates.model(offsets)
        state = drives.states(model, steering)
        inputs = drives.actions, drives.issued, drives.times
        base.roll(model, steering, state, *inputs, base.TICK, path)
        errors = np.nan_to_num((path[moments, :3] - poses) / usual, nan=1e6).clip(-1e6, 1e6)
        return np.append(errors / np.sqrt(np.sqrt(1 + errors**2)), _PRIOR * (offsets - centre))

    def slopes(offsets: Array) -> Array:
        here = residuals(offsets)
        nudged = offsets + _NUDGE * np.eye(len(offsets))
        return np.array([residuals(one) - here for one in nudged]).T / _NUDGE

    result = least_squares(
        residuals, start, slopes, coordinates.bounds, ftol=1e-4, max_nfev=evaluations
    )
    return result.x, result.cost
