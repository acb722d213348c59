"""The actions that a shield may give, and the order in which it tries them.

All are relative to the stop. Distances between them count each one's range as 1.
"""

import math

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.stopping import base
from capture_ros.regions.stopping.calibration import StopCalibration
from capture_ros.runtime.shielding.check import CREEP_SPEED

_SLOWER = np.array([0.15, 0.3, 0.45, 0.6, 0.75, 0.88])  # shares taken off the wanted action
_AROUND = 26
_CREEPS = 8
_FINER = 7


class Actions:
    """Those of a base with these `stops` and this `radius`, up to a `speed`.

    Args:
        stops: Its calibration.
        controls: (2, m). The task's limits, which may be infinite.
        speed: The top speed, in m/s.
        radius: How far its outline reaches from its origin.

    Attributes:
        bounds: (2, m). What the log speaks for, or else a creep; and within the controls.
        swerves: (n, m). The stop; actions all around it, the gentlest first; and the stop again.
    """

    def __init__(
        self, stops: StopCalibration, controls: Array, speed: float, radius: float
    ) -> None:
        gains = stops.gains
        size = len(stops.stop)
        is_by_angle = stops.steering == base.BY_ANGLE
        self._rim_speeds = gains * np.array([[1], [1], [0 if is_by_angle else radius]])
        # A steered wheel keeps its angle as the robot slows; a turn rate keeps its arc.
        self._slowed = np.eye(size)
        if is_by_angle:
            self._slowed -= np.outer(gains[2], gains[2]) / (gains[2] @ gains[2] + 1e-12)
        self._speed = speed if speed < stops.model[base.TOP] else math.inf
        self._creep = CREEP_SPEED + float(stops.model[base.DEADBAND : base.TOP] @ [1, radius])
        logged = stops.bounds
        sizes = np.abs(logged).max(axis=0)
        creep = np.minimum(self._creep / (np.abs(self._rim_speeds).sum(axis=0) + 1e-9), sizes)
        widest = np.array([np.minimum(logged[0], -creep), np.maximum(logged[1], creep)])
        self.bounds = widest.clip(*(controls - stops.stop))
        self._fastest = math.hypot(*np.abs(gains[:2]) @ np.abs(self.bounds).max(axis=0))
        self._units = np.ptp(self.bounds, axis=0) + 1e-9

        self._limits = self.bounds, self._rim_speeds[:2], self._slowed, self._speed
        self._crawl = self.bounds, self._rim_speeds, self._slowed, self._creep - 0.3 * CREEP_SPEED

        directions = _directions(size) * self._units
        whole = np.eye(size)
        alone = whole[:, None] * whole
        slower = whole - _SLOWER[:, None, None] * self._slowed
        around = (0.2 + 0.75 * (0.618 * np.arange(_AROUND)[:, None] % 1)) * directions
        self._near = _pattern(
            (slower, 0), (alone, 0), (whole - alone, 0), (whole, around), (whole[None], 0)
        )
        self._creeps = _limited(directions[:_CREEPS].copy(), *self._crawl)
        shares = 0.8 * 0.75 ** np.arange(_FINER + 1)[:, None, None] * whole
        self._between = _pattern((shares, 0), (shares[:-1], 0.25 * directions[:_FINER]))
        swerves = np.vstack([share * directions[:_FINER] for share in (0.15, 0.5)])
        self.swerves = np.pad(self.limited(swerves), ((1, 1), (0, 0)))

    def limited(self, actions: Array) -> Array:
        """Contiguous `actions` (n, m), within the bounds and the top speed."""
        return _limited(actions, *self._limits)

    def slowed(self, plans: Array) -> Array:
        """`plans` (T, m, n) that are within the bounds, and then within the top speed too."""
        if self._fastest <= self._speed:
            return plans
        rows = plans.swapaxes(1, 2).astype(float, order="C")
        return self.limited(rows.reshape(-1, rows.shape[2])).reshape(rows.shape).swapaxes(1, 2)

    def are_creeps(self, actions: Array) -> Array:
        """Whether each of the `actions` (n, m) moves no point of the outline at over a creep."""
        return _speeds(actions, self._rim_speeds) <= self._creep

    def near(self, wanted: Array) -> Array:
        """Actions (n, m) that are nearer to `wanted` than the stop is, in order; and the stop."""
        stop = self.swerves[0]
        actions = self.limited(_spread(self._near, stop, wanted, self._units))
        actions[-1:] = _limited(wanted[None], *self._crawl)
        return _nearer(np.concatenate([actions, self._creeps]), stop, wanted, self._units)

    def between(self, wanted: Array, passed: Array) -> Array:
        """Actions (n, m) around one that `passed`, and nearer to `wanted`; and the stop."""
        actions = self.limited(_spread(self._between, passed, wanted, self._units))
        return _nearer(actions, passed, wanted, self._units)


def _pattern(*parts: tuple[Array, Array | float]) -> Array:
    """Maps (n, m, m + 1) for `_spread`, from matrices (…, m, m) and offsets (…, m)."""
    pairs = (np.broadcast_arrays(maps, np.asarray(offsets)[..., None]) for maps, offsets in parts)
    return np.vstack([np.dstack([maps, offsets[..., :1]]) for maps, offsets in pairs])


@kernel
def _distance(first: Array, second: Array, units: Array) -> float:
    squares = 0.0
    for axis in range(len(units)):
        squares += ((first[axis] - second[axis]) / units[axis]) ** 2
    return math.sqrt(squares)


@kernel
def _spread(pattern: Array, start: Array, wanted: Array, units: Array) -> Array:
    """Each action is a matrix times the way from `start` to `wanted`, and an offset to scale."""
    count, size, _ = pattern.shape
    distance = _distance(start, wanted, units)
    actions = np.empty((count, size))
    for i in range(count):
        for axis in range(size):
            actions[i, axis] = start[axis] + distance * pattern[i, axis, size]
            for other in range(size):
                actions[i, axis] += pattern[i, axis, other] * (wanted[other] - start[other])
    return actions


@kernel
def _nearer(actions: Array, start: Array, wanted: Array, units: Array) -> Array:
    """The `actions` that are nearer to `wanted` than `start` is, in order; and the stop."""
    furthest = 0.9995 * _distance(start, wanted, units)
    distances = np.empty(len(actions))
    for i in range(len(actions)):
        distances[i] = _distance(actions[i], wanted, units)
    ordered = np.zeros((len(actions) + 1, len(units)))
    count = 0
    while distances.min() < furthest:
        nearest = distances.argmin()
        distances[nearest] = np.inf
        for axis in range(len(units)):
            ordered[count, axis] = actions[nearest, axis]
        count += 1
    return ordered[: count + 1]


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
    norms = np.empty(len(actions))
    for i in range(len(actions)):
        squares = 0.0
        for row in range(len(speeds)):
            total = 0.0
            for axis in range(actions.shape[1]):
                total += speeds[row, axis] * actions[i, axis]
            squares += total * total
        norms[i] = math.sqrt(squares)
    return norms


@kernel
def _limited(actions: Array, bounds: Array, speeds: Array, slowed: Array, most: float) -> Array:
    """`actions` within the `bounds`, and `slowed` until their `speeds` are at `most` so much."""
    count, size = actions.shape
    clipped = np.empty((count, size))
    for i in range(count):
        for axis in range(size):
            clipped[i, axis] = min(max(actions[i, axis], bounds[0, axis]), bounds[1, axis])
    limited = clipped.copy()
    for i, speed in enumerate(_speeds(clipped, speeds)):
        for axis in range(size if speed > most else 0):
            for other in range(size):
                limited[i, axis] -= (1 - most / speed) * slowed[axis, other] * clipped[i, other]
            limited[i, axis] = min(max(limited[i, axis], bounds[0, axis]), bounds[1, axis])
    return limited
