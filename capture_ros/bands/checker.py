"""Whether the true trajectory to a setpoint stays within its limits and clear of obstacles."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, wrap
from capture_ros.bands.predictor import Band, BandPredictor
from capture_ros.bands.sweeps import first_limit, first_obstacle
from capture_ros.errors import InputError
from capture_ros.files.obstacles import SHAPES, Obstacle


class Verdict(str, Enum):
    """SAFE: the whole tube is clear. UNSAFE: it is not. UNKNOWN: there is no tube."""

    SAFE = "safe"
    UNSAFE = "unsafe"
    UNKNOWN = "unknown"


class Check(NamedTuple):
    """A verdict, and its band. If unsafe, `reason` names the constraint, first met at `time`."""

    verdict: Verdict
    band: Band
    reason: str = ""
    time: float = float("nan")


class Checker:
    """Checks against the task's `limits` and `obstacles`, and any that come with a query."""

    def __init__(self, predictor: BandPredictor) -> None:
        self.predictor, spec = predictor, predictor.box.spec
        self.position, self._shifted = spec.axes(spec.position), spec.axes(spec.setpoint)
        sides = [spec.limits.get(name, (-np.inf, np.inf)) for name in spec.state]
        self._lower, self._upper = np.array(sides).T.copy()
        self._why_unbounded = predictor.why_unbounded
        self._packed = self._pack(())

    def _pack(
        self, given: tuple[Obstacle, ...]
    ) -> tuple[tuple[Obstacle, ...], list[str], Array, Array]:
        spec, size = self.predictor.box.spec, len(self.position)
        obstacles = (*spec.obstacles, *given)
        values, numbers = (
            np.zeros((len(obstacles), 2 * size + 1)),
            [*range(len(spec.obstacles)), *range(len(given))],
        )
        for row, obstacle in zip(values, obstacles, strict=True):
            if obstacle.dimensions != size:
                raise InputError(
                    f"an obstacle has {obstacle.dimensions} dimensions, but the task's position "
                    f"has {size}: {list(spec.position)}"
                )
            row[: len(obstacle.values)] = obstacle.values
        names = [
            one.name or f"{one.shape} {at}" for one, at in zip(obstacles, numbers, strict=True)
        ]
        return given, names, np.array([SHAPES.index(one.shape) for one in obstacles], int), values

    def _offset(self, setpoint: ArrayLike) -> Array:
        """The setpoint as a whole state."""
        spec, given = self.predictor.box.spec, np.asarray(setpoint, float)
        if given.size == len(spec.state):
            return checked(given, spec.state, "setpoint")
        offset = np.zeros(len(spec.state))
        if given.size:
            offset[self._shifted] = checked(given, spec.setpoint or spec.state, "setpoint")
        return offset

    def check(
        self, state: ArrayLike, setpoint: ArrayLike = (), obstacles: Sequence[Obstacle] = ()
    ) -> Check:
        """From a measured `state` (d,). The `setpoint` has the task's names, or every one."""
        spec, offset = self.predictor.box.spec, self._offset(setpoint)
        state = wrap(checked(state, spec.state, "state"), spec.is_angle)
        if tuple(obstacles) != self._packed[0]:
            self._packed = self._pack(tuple(obstacles))
        band = self.predictor.band(state - offset)
        if offset.any():
            for part in (band.mean, band.lower, band.upper):
                part += offset
            offset[self._shifted] = 0
            if offset.any():
                band.lower[:], band.upper[:], band.tube[:] = -np.inf, np.inf, np.inf
                reason = f"the task's setpoint may only move {list(spec.setpoint)}"
                return Check(Verdict.UNKNOWN, band, reason)
        if not band.bounded:
            reason = self._why_unbounded or "the state is outside the calibrated starts"
            return Check(Verdict.UNKNOWN, band, reason)
        chords, limit = first_limit(band.mean, band.tube, self._lower, self._upper)
        reason = f"{('lower', 'upper')[limit % 2]} limit of {spec.state[limit // 2]}"
        _, names, shapes, values = self._packed
        if names:
            centres, halves = (part.take(self.position, axis=1) for part in (band.mean, band.tube))
            touch, which = first_obstacle(centres, halves, spec.radius, shapes, values)
            chords, reason = min((chords, reason), (touch, names[which]))
        if chords == np.inf:
            return Check(Verdict.SAFE, band)
        return Check(Verdict.UNSAFE, band, reason, chords * spec.period)
