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

        directions = _directions(size) * self._units
        alone = np.eye(size)[:, None] * np.eye(size)
        slower = np.eye(size) - _SLOWER[:, None, None] * self._slowed
        self._variants = np.vstack([slower, alone, np.eye(size) - alone])
        self._around = (0.2 + 0.75 * (0.618 * np.arange(_AROUND)[:, None] % 1)) * directions
        self._creeps = self._creeping(directions[:_CREEPS].copy())
        self._finer = 0.8 * 0.75 ** (np.arange(2 * _FINER + 1)[:, None] % (_FINER + 1))
        self._aside = np.vstack([np.zeros((_FINER + 1, size)), 0.25 * directions[:_FINER]])
        swerves = np.vstack([share * directions[:_FINER] for share in (0.15, 0.5)])
        self.swerves = np.pad(self.limited(swerves), ((1, 1), (0, 0)))

    def limited(self, actions: Array) -> Array:
        """Contiguous `actions` (n, m), within the bounds and the top speed."""
        return _limited(actions, self.bounds, self._rim_speeds[:2], self._slowed, self._speed)

    def slowed(self, plans: Array) -> Array:
        """`plans` (T, m, n) that are within the bounds, and then within the top speed too."""
        if self._fastest <= self._speed:
            return plans
        rows = plans.swapaxes(1, 2).astype(float, order="C")
        return self.limited(rows.reshape(-1, rows.shape[2])).reshape(rows.shape).swapaxes(1, 2)

    def _creeping(self, actions: Array) -> Array:
        speed = self._creep - 0.3 * CREEP_SPEED
        return _limited(actions, self.bounds, self._rim_speeds, self._slowed, speed)

    def are_creeps(self, actions: Array) -> Array:
        """Whether each of the `actions` (n, m) moves no point of the outline at over a creep."""
        return _speeds(actions, self._rim_speeds) <= self._creep

    def near(self, wanted: Array) -> Array:
        """Actions (n, m) that are nearer to `wanted` than the stop is, in order; and the stop."""
        distance = math.hypot(*(wanted / self._units).tolist())
        actions = np.concatenate([self._variants @ wanted, wanted + distance * self._around])
        creeps = self._creeping(wanted[None]), self._creeps
        return self._nearer(np.concatenate([self.limited(actions), *creeps]), wanted, distance)

    def between(self, wanted: Array, passed: Array) -> Array:
        """Actions (n, m) around one that `passed`, and nearer to `wanted`; and the stop."""
        distance = math.hypot(*((wanted - passed) / self._units).tolist())
        actions = passed + self._finer * (wanted - passed) + distance * self._aside
        return self._nearer(self.limited(actions), wanted, distance)

    def _nearer(self, actions: Array, wanted: Array, distance: float) -> Array:
        squares = np.square(actions - wanted) @ self._units**-2
        order = squares.argsort()[: np.count_nonzero(squares < 0.999 * distance**2)]
        return np.concatenate([actions[order], self.swerves[:1]])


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
