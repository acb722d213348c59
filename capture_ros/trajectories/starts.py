"""The set of starts that a calibration speaks for."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError
from capture_ros.files.archive import require_shapes
from capture_ros.trajectories.constants import Cells
from capture_ros.trajectories.spec import ClosedLoopSpec

_ROUNDING = 1e-6  # of a range, so that a start on the border is inside as printed
_UNIT_LENGTH = 0.01
_MAX_ANCHORS = 2000
_CHUNK = 200


@dataclass(frozen=True, eq=False)
class StartSet:
    """A box of states or the ellipsoid in it, with any unit quaternions.

    A set made from logs is also limited to the neighbourhood of the logged starts. Distances from
    those are in units of each state's logged range.

    Attributes:
        spec: The closed loop, which names the d states and gives the shape.
        centre: The box's centre (d,).
        half: Its half-widths (d,).
        anchors: Logged starts (n, d), or none.
        whitening: A member's offset from the anchors' mean, times this (d, d), is at most 1 long.
        reach: A member is at most this far from its nearest anchor.
    """

    spec: ClosedLoopSpec
    centre: Array
    half: Array
    anchors: Array
    whitening: Array
    reach: Array

    @classmethod
    def of(cls, spec: ClosedLoopSpec, source: object) -> "StartSet":
        """The `starts` of `spec`. Raises InputError, which blames `source`, if one is missing."""
        free = {name: (-1.0, 1.0) for group in spec.quaternions for name in group}
        ranges = {**spec.starts, **free}
        if missing := [name for name in spec.state if name not in ranges]:
            raise InputError(f"{source}: starts: give [lower, upper] for {', '.join(missing)}")
        lower, upper = np.array([ranges[name] for name in spec.state]).T
        none = np.empty((0, len(lower)))
        return cls(spec, (lower + upper) / 2, (upper - lower) / 2, none, none, np.array(np.inf))

    @classmethod
    def around(cls, spec: ClosedLoopSpec, starts: Array) -> "StartSet":
        """The part of the starts of `spec` that logged `starts` (n, d) fill."""
        starts = wrap(starts, spec.is_angle)
        # The room beyond the extreme starts that an even spread leaves, with 95% confidence.
        margin = min(3 / len(starts), 0.1) * np.ptp(starts, axis=0)
        lower = starts.min(axis=0) - margin
        upper = starts.max(axis=0) + margin
        logged_ranges = dict(zip(spec.state, zip(lower, upper, strict=True), strict=True))
        box = cls.of(spec.model_copy(update={"starts": logged_ranges | spec.starts}), "")
        box = replace(box, anchors=starts[:_MAX_ANCHORS])
        points = box._scaled_anchors
        offsets = points - points.mean(axis=0)
        variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + _ROUNDING**2)
        whitening /= 1.05 * np.linalg.norm(offsets @ whitening, axis=1).max() + _ROUNDING
        reach = np.quantile(_nearest(points, points, 1), 0.995) if len(points) > 1 else 0
        if spec.start_shape == "box":
            # The task's own borders stand wherever the log comes close to them.
            is_rotation = spec.is_angle | spec.in_quaternion
            lower = np.where(is_rotation, -np.inf, lower - margin).clip(min=box.centre - box.half)
            upper = np.where(is_rotation, np.inf, upper + margin).clip(max=box.centre + box.half)
            box = replace(box, centre=(lower + upper) / 2, half=(upper - lower) / 2)
        return replace(box, whitening=whitening, reach=np.array(1.25 * reach + _ROUNDING))

    @cached_property
    def _varies(self) -> Array:
        """Whether each state (d,) is drawn from a range."""
        return (self.half > 0) & ~self.spec.in_quaternion

    @cached_property
    def _loose_half(self) -> Array:
        return np.maximum(self.half + _ROUNDING * (self.half + np.abs(self.centre)), 1e-12)

    @cached_property
    def _scaled_anchors(self) -> Array:
        return self._scaled(self.anchors)

    @cached_property
    def _ranges(self) -> Array:
        return np.maximum(np.ptp(self.anchors, axis=0), 1e-9)

    def _scaled(self, states: Array) -> Array:
        """Coordinates in which the anchors fill about a unit box."""
        return (wrap(states, self.spec.is_angle) - self.anchors[0]) / self._ranges

    def contains(self, states: Array) -> Array:
        """Whether each of `states` (n, d) is in the set."""
        squares = (wrap(states - self.centre, self.spec.is_angle) / self._loose_half) ** 2
        for axes in self.spec.quaternion_axes:
            noise = self.spec.noise_levels
            lengths = np.linalg.norm(states[:, axes], axis=1, keepdims=True)
            squares[:, axes] = 2.0 * (np.abs(lengths - 1) > _UNIT_LENGTH + 4 * noise[axes].max())
        combine = squares.max if self.spec.start_shape == "box" else squares.sum
        inside: Array = combine(axis=1) <= 1
        if len(self.anchors):
            points = self._scaled(states)
            offsets = points - self._scaled_anchors.mean(axis=0)
            inside &= _nearest(points, self._scaled_anchors, 0) <= self.reach
            inside &= np.linalg.norm(offsets @ self.whitening, axis=1) <= 1
        return inside

    def is_filled_by(self, starts: Array) -> bool:
        """Whether `starts` (n, d) could be uniform draws. Those that someone picked leave holes.

        Two measures of their spread are compared with those of 40 uniform samples.
        """
        starts = starts[:_MAX_ANCHORS]
        count = len(starts)
        varies = self._varies
        if not (count and varies.any()):
            return True

        def scaled(states: Array) -> Array:
            return wrap(states - self.centre, self.spec.is_angle)[:, varies] / self.half[varies]

        rng = np.random.default_rng(0)
        probes = scaled(self.sample(1000, rng))
        quantiles = np.quantile(probes, (np.arange(count) + 0.5) / count, axis=0)

        def gaps(states: Array) -> Array:
            """The logs of the mean distance from the set to `states`: jointly, and by marginals."""
            points = scaled(states)
            marginal = np.abs(np.sort(points, axis=0) - quantiles).mean()
            return np.log([_nearest(probes, points, 0).mean(), marginal])

        uniform = np.array([gaps(self.sample(count, rng)) for _ in range(40)])
        return bool((gaps(starts) < uniform.mean(axis=0) + 5 * uniform.std(axis=0)).all())

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Uniform starts (`count`, d) from `rng`. In a set from logs, anchors replace misses."""
        varies = self._varies
        units = np.zeros((count, len(varies)))
        if self.spec.start_shape == "box":
            units[:, varies] = rng.uniform(-1, 1, (count, varies.sum()))
        else:
            radii = rng.random((count, 1)) ** (1 / max(varies.sum(), 1))
            units[:, varies] = radii * directions(count, varies.sum(), rng)
        starts = self.centre + self.half * units
        for axes in self.spec.quaternion_axes:
            starts[:, axes] = directions(count, 4, rng)
        if len(self.anchors):
            missed = ~self.contains(starts)
            starts[missed] = rng.choice(self.anchors, missed.sum())
        return starts

    def extended(self) -> "StartSet":
        """What to train on: these starts, followed by the task's uncertain constants, if any."""
        if not self.spec.constants:
            return self
        lower, upper = np.array([*self.spec.constants.values()]).T
        centre = np.append(self.centre, (lower + upper) / 2)
        half = np.append(self.half, (upper - lower) / 2)
        none = np.empty((0, len(half)))
        return _Extended(self.spec.extended(), centre, half, none, none, self.reach, self)

    def arrays(self) -> dict[str, Array]:
        """What a fitted file keeps."""
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @classmethod
    def read(cls, spec: ClosedLoopSpec, arrays: Mapping[str, Array]) -> "StartSet":
        """From a fitted file's `arrays`. Raises ValueError if they do not suit `spec`."""
        size = len(spec.state)
        require_shapes(arrays, centre=(size,), half=(size,), anchors=(None, size))
        return cls(spec, **arrays)


@dataclass(frozen=True, eq=False)
class _Extended(StartSet):
    """The `plain` starts with constants, which fill a box whatever the shape of the starts."""

    plain: StartSet

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Extended starts (`count`, d + c) from `rng`."""
        cells = Cells(self.plain.spec.constants)
        return np.hstack([self.plain.sample(count, rng), cells.for_training(count, rng)])


def directions(count: int, size: int, rng: np.random.Generator) -> Array:
    """Unit vectors (`count`, `size`), drawn uniformly with `rng`."""
    draws = rng.normal(size=(count, size))
    return draws / np.linalg.norm(draws, axis=1, keepdims=True)


def _nearest(points: Array, others: Array, rank: int) -> Array:
    """The distance (n,) from each of `points` to `others`, past the `rank` nearest of those."""
    out = np.empty(len(points))
    lengths = (others**2).sum(axis=1)
    for first in range(0, len(points), _CHUNK):
        chunk = points[first : first + _CHUNK]
        squares = lengths - 2 * chunk @ others.T
        closest = np.partition(squares, rank, axis=1)[:, rank] if rank else squares.min(axis=1)
        out[first : first + _CHUNK] = closest + (chunk**2).sum(axis=1)
    return np.sqrt(out.clip(min=0))
