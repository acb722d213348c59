"""The actions that a shield may give, and the order in which it tries them.

All are relative to the stop.
"""

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.stopping import base
from capture_ros.regions.stopping.calibration import StopCalibration
from capture_ros.runtime.shielding.check import CREEP_SPEED

_SHARES = np.array([0.85, 0.7, 0.55, 0.4, 0.25, 0.12])  # of the wanted action
_AROUND = 26
_CREEPS = 8
_FINER = 15


class Actions:
    """Those of a base with these `stops` and this `radius`, up to a `speed`.

    Args:
        stops: Its calibration.
        stop: The action (m,) that stops it.
        controls: (2, m). The task's limits, which may be infinite.
        speed: The top speed, in m/s.
        radius: How far its outline reaches from its origin.

    Attributes:
        bounds: (2, m). What the log speaks for, or else a creep; and within the controls.
    """

    def __init__(
        self, stops: StopCalibration, stop: Array, controls: Array, speed: float, radius: float
    ) -> None:
        gains = stops.gains
        is_by_angle = stops.steering == base.BY_ANGLE
        self._rim_speeds = gains * np.array([[1], [1], [0 if is_by_angle else radius]])
        # A steered wheel keeps its angle as the robot slows; a turn rate keeps its arc.
        self._slowed = np.eye(len(stop))
        if is_by_angle:
            self._slowed -= np.outer(gains[2], gains[2]) / (gains[2] @ gains[2] + 1e-12)
        self._creep = CREEP_SPEED + float(stops.model[base.DEADBAND : base.TOP] @ [1, radius])
        logged = stops.bounds - stop
        sizes = np.abs(logged).max(axis=0)
        creep = np.minimum(self._creep / (np.abs(self._rim_speeds).sum(axis=0) + 1e-9), sizes)
        widest = np.array([np.minimum(logged[0], -creep), np.maximum(logged[1], creep)])
        self.bounds = widest.clip(*(controls - stop))
        self._units = np.ptp(self.bounds, axis=0) + 1e-9
        self._speed = speed if speed < stops.model[base.TOP] else np.inf
        fastest = np.hypot(*np.abs(gains[:2]) @ np.abs(self.bounds).max(axis=0))
        self._is_slow_enough = fastest <= 1.02 * self._speed
        self._directions = _directions(len(stop))

    def limited(self, action: Array) -> Array:
        """The `action` (m,), within the bounds and the top speed."""
        return _limited(action, self.bounds, self._rim_speeds[:2], self._slowed, self._speed)

    def are_creeps(self, actions: Array) -> Array:
        """Whether each of the `actions` (n, m) moves no point of the outline at over a creep."""
        return _speeds(actions, self._rim_speeds) <= self._creep

    def all_limited(self, actions: Array) -> Array:
        """`actions` (T, m, n) that are within the bounds, slowed to the top speed."""
        if self._is_slow_enough:
            return actions
        speeds = np.sqrt(np.square(self._rim_speeds[:2] @ actions).sum(axis=1, keepdims=True))
        return actions - (1 - self._speed / speeds.clip(min=self._speed)) * (self._slowed @ actions)

    def near(self, wanted: Array) -> Array:
        """Actions (n, m) that are nearer to `wanted` than the stop is, by distance; and the stop."""
        return _near(wanted, self._directions, self._units, *self._limits, self._creep)

    def between(self, wanted: Array, passed: Array) -> Array:
        """Actions (n, m) around one that `passed` that are nearer to `wanted`; and the stop."""
        return _between(wanted, passed, self._directions, self._units, *self._limits)

    @property
    def _limits(self) -> tuple[Array, Array, Array, float]:
        return self.bounds, self._rim_speeds, self._slowed, self._speed


def _directions(size: int) -> Array:
    """Unit vectors (k, `size`), of which any first few are spread evenly."""
    pool = np.random.default_rng(0).normal(size=(512, size))
    pool = np.vstack([np.eye(size), -np.eye(size), pool / np.linalg.norm(pool, axis=1)[:, None]])
    chosen = list(range(2 * size))
    while len(chosen) < _AROUND:
        chosen.append(int((pool @ pool[chosen].T).max(axis=1).argmin()))
    return pool[chosen]


@kernel
def _speeds(actions: Array, speeds: Array) -> Array:
    """The norm (n,) of the `speeds` (k, m) that each of the `actions` (n, m) asks for."""
    squares = np.zeros(len(actions))
    for i, row in np.ndindex(len(actions), len(speeds)):
        total = 0.0
        for axis in range(actions.shape[1]):
            total += speeds[row, axis] * actions[i, axis]
        squares[i] += total * total
    return np.sqrt(squares)


@kernel
def _limited(action: Array, bounds: Array, speeds: Array, slowed: Array, most: float) -> Array:
    """Within the `bounds`, and `slowed` until the norm of its `speeds` is at `most` so much."""
    action = np.minimum(np.maximum(action, bounds[0]), bounds[1])
    speed = _speeds(action.reshape(1, -1), speeds)[0]
    if speed > most:
        action -= (1 - most / speed) * (slowed * action).sum(axis=1)
    return action


@kernel
def _by_distance(actions: Array, wanted: Array, units: Array, furthest: Array) -> Array:
    """The `actions` that are nearer to `wanted` than `furthest` is, nearest first; and the stop."""
    distances = (((actions - wanted) / units) ** 2).sum(axis=1)
    order = np.argsort(distances)
    count = (distances < 0.999 * (((furthest - wanted) / units) ** 2).sum()).sum()
    ordered = np.zeros((count + 1, len(wanted)))
    ordered[:count] = actions[order[:count]]
    return ordered


@kernel
def _near(
    wanted: Array,
    directions: Array,
    units: Array,
    bounds: Array,
    rim_speeds: Array,
    slowed: Array,
    speed: float,
    creep: float,
) -> Array:
    size = len(wanted)
    distance = np.sqrt(((wanted / units) ** 2).sum())
    actions = np.empty((len(_SHARES) + _AROUND + 2 * size + 1 + _CREEPS, size))
    count = 0
    for share in _SHARES:
        actions[count] = wanted - (1 - share) * (slowed * wanted).sum(axis=1)
        count += 1
    for index in range(_AROUND):
        radius = distance * (0.2 + 0.75 * (index * 0.618 % 1))
        actions[count] = wanted + radius * directions[index] * units
        count += 1
    for axis in range(size):
        actions[count] = wanted
        actions[count, axis] = 0
        actions[count + 1] = wanted - actions[count]
        count += 2
    for index in range(count):
        actions[index] = _limited(actions[index], bounds, rim_speeds[:2], slowed, speed)
    for index in range(1 + _CREEPS):
        action = directions[index - 1] * units if index else wanted
        actions[count + index] = _limited(
            action, bounds, rim_speeds, slowed, creep - 0.3 * CREEP_SPEED
        )
    return _by_distance(actions, wanted, units, np.zeros(size))


@kernel
def _between(
    wanted: Array,
    passed: Array,
    directions: Array,
    units: Array,
    bounds: Array,
    rim_speeds: Array,
    slowed: Array,
    speed: float,
) -> Array:
    distance = np.sqrt((((wanted - passed) / units) ** 2).sum())
    actions = np.empty((_FINER, len(wanted)))
    for index in range(_FINER):
        action = passed + (wanted - passed) * 0.8 * 0.75 ** (index % 8)
        if index >= 8:
            action += 0.25 * distance * directions[index - 8] * units
        actions[index] = _limited(action, bounds, rim_speeds[:2], slowed, speed)
    return _by_distance(actions, wanted, units, passed)
