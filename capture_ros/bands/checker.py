"""Whether the true trajectory to a setpoint stays within its limits and clear of obstacles."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, wrap
from capture_ros.bands.predictor import Band, BandPredictor
from capture_ros.bands.sweeps import earliest, first_touch, rises
from capture_ros.errors import InputError
from capture_ros.files.obstacles import Obstacle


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
        # Each limit is a half-space of its own state: sign * (state - limit) >= 0.
        limits = [
            (f"{side} limit of {name}", spec.state.index(name), sign, limit)
            for name, sides in spec.limits.items()
            for side, sign, limit in zip(("lower", "upper"), (-1, 1), sides, strict=True)
            if np.isfinite(limit)
        ]
        self._limit_names, self._limited = [one[0] for one in limits], [one[1] for one in limits]
        self._signs, self._limits = np.reshape([one[2:] for one in limits], (-1, 2)).T[..., None]
        self._why_unbounded = predictor.why_unbounded
        self._pack(())

    def _pack(self, given: tuple[Obstacle, ...]) -> None:
        """Sort the task's obstacles and the `given` ones by shape."""
        spec, names = self.predictor.box.spec, defaultdict(list)
        values: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        for number, obstacle in (*enumerate(spec.obstacles), *enumerate(given)):
            if obstacle.dimensions != len(self.position):
                raise InputError(
                    f"an obstacle has {obstacle.dimensions} dimensions, but the task's position "
                    f"has {len(self.position)}: {list(spec.position)}"
                )
            names[obstacle.shape].append(obstacle.name or f"{obstacle.shape} {number}")
            values[obstacle.shape].append(obstacle.values)
        self._given, self._names = given, names
        self._shapes = {shape: np.array(rows) for shape, rows in values.items()}

    def _first_met(self, band: Band) -> tuple[float, str]:
        """When, in chords, the tube may first meet a constraint; and which."""
        found = [(np.inf, "")]
        if self._limited:
            past = self._signs * (band.mean.T[self._limited] - self._limits)
            first, last = (
                part + band.tube.T[self._limited] for part in (past[:, :-1], past[:, 1:])
            )
            if max(first.max(), last.max()) >= 0:
                with np.errstate(all="ignore"):
                    chords, row = earliest(rises(first, last))
                found.append((chords, self._limit_names[row]))
        if self._shapes:
            centres, halves = (part.take(self.position, axis=1) for part in (band.mean, band.tube))
            chords, shape, row = first_touch(
                centres, halves, self.predictor.box.spec.radius, self._shapes
            )
            found += [(chords, self._names[shape][row])] if shape else []
        return min(found)

    def offset(self, setpoint: ArrayLike) -> Array:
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
        spec, offset = self.predictor.box.spec, self.offset(setpoint)
        state = wrap(checked(state, spec.state, "state"), spec.is_angle)
        if tuple(obstacles) != self._given:
            self._pack(tuple(obstacles))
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
        chords, reason = self._first_met(band)
        if chords == np.inf:
            return Check(Verdict.SAFE, band)
        return Check(Verdict.UNSAFE, band, reason, chords * spec.period)
