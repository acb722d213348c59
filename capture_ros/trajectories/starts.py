"""The set of starts that a calibration speaks for."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError
from capture_ros.files.archive import require_shapes
from capture_ros.trajectories.spec import ClosedLoopSpec

_ROUNDING = 1e-6  # of a range, so that a start on the border is inside as printed
_UNIT_LENGTH = 0.01
_MOST_ANCHORS, _CHUNK = 2000, 200


@dataclass(frozen=True, eq=False)
class StartSet:
    """The box `centre` ± `half` (d,), or the ellipsoid in it, with any unit quaternions.

    A set made from logs is also limited to within `reach` of one of its `anchors` (n, d), and to
    the states whose offset from their mean has a norm of at most 1 after `whitening` (d, d).
    """

    spec: ClosedLoopSpec
    centre: Array
    half: Array
    anchors: Array
    whitening: Array
    reach: Array

    @classmethod
    def of(cls, spec: ClosedLoopSpec, source: object) -> "StartSet":
        """The task's `starts`."""
        free = {name: (-1.0, 1.0) for group in spec.quaternions for name in group}
        ranges = {**spec.starts, **free}
        if missing := [name for name in spec.state if name not in ranges]:
            raise InputError(f"{source}: starts: give [lower, upper] for {', '.join(missing)}")
        lower, upper = np.array([ranges[name] for name in spec.state]).T
        none = np.empty((0, len(lower)))
        return cls(spec, (lower + upper) / 2, (upper - lower) / 2, none, none, np.array(np.inf))

    @classmethod
    def around(cls, spec: ClosedLoopSpec, starts: Array) -> "StartSet":
        """The part of the task's `starts` that logged `starts` (n, d) fill."""
        # The room beyond the extreme starts that an even spread leaves, with 95% confidence.
        starts = wrap(starts, spec.is_angle)
        margin = min(3 / len(starts), 0.1) * np.ptp(starts, axis=0)
        lower, upper = starts.min(axis=0) - margin, starts.max(axis=0) + margin
        given = {
            name: spec.starts.get(name, (lower[axis], upper[axis]))
            for axis, name in enumerate(spec.state)
        }
        whole = cls.of(spec.model_copy(update={"starts": given}), "")
        anchors = starts[:_MOST_ANCHORS]
        whole = replace(whole, anchors=anchors)
        places = whole._known
        offsets = places - places.mean(axis=0)
        spreads, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
        whitening = axes / np.sqrt(np.maximum(spreads, 0) + _ROUNDING**2)
        whitening /= 1.05 * np.linalg.norm(offsets @ whitening, axis=1).max() + _ROUNDING
        reach = np.quantile(_nearest(places, places, 1), 0.995) if len(places) > 1 else 0
        if spec.start_shape == "box":
            # The task's own borders stand wherever the log comes close to them.
            turns = spec.is_angle | np.isin(range(len(lower)), spec.quaternion_axes)
            first = np.where(turns, -np.inf, lower - margin).clip(min=whole.centre - whole.half)
            last = np.where(turns, np.inf, upper + margin).clip(max=whole.centre + whole.half)
            whole = replace(whole, centre=(first + last) / 2, half=(last - first) / 2)
        return replace(whole, whitening=whitening, reach=np.array(1.25 * reach + _ROUNDING))

    @cached_property
    def _loose_half(self) -> Array:
        return np.maximum(self.half + _ROUNDING * (self.half + np.abs(self.centre)), 1e-12)

    @cached_property
    def _known(self) -> Array:
        return self._places(self.anchors)

    @cached_property
    def _ranges(self) -> Array:
        return np.maximum(np.ptp(self.anchors, axis=0), 1e-9)

    def _places(self, states: Array) -> Array:
        """Coordinates in which the anchors fill about a unit box."""
        return (wrap(states, self.spec.is_angle) - self.anchors[0]) / self._ranges

    def contains(self, states: Array) -> Array:
        """Whether each of `states` (n, d) is in the set."""
        shares = (wrap(states - self.centre, self.spec.is_angle) / self._loose_half) ** 2
        for axes in self.spec.quaternion_axes:
            noise = self.spec.noise_levels
            lengths = np.linalg.norm(states[:, axes], axis=1, keepdims=True)
            shares[:, axes] = 2.0 * (np.abs(lengths - 1) > _UNIT_LENGTH + 4 * noise[axes].max())
        inside: Array = (shares.max if self.spec.start_shape == "box" else shares.sum)(axis=1) <= 1
        if len(self.anchors):
            places, known = self._places(states), self._known
            inside &= _nearest(places, known, 0) <= self.reach
            inside &= np.linalg.norm((places - known.mean(axis=0)) @ self.whitening, axis=1) <= 1
        return inside

    def is_filled_by(self, starts: Array) -> bool:
        """Whether `starts` (n, d) could be uniform draws. Those that someone picked leave holes."""
        rng, count = np.random.default_rng(0), min(len(starts), _MOST_ANCHORS)
        varies = (self.half > 0) & ~np.isin(range(len(self.half)), self.spec.quaternion_axes)
        if not (count and varies.any()):
            return True

        def places(states: Array) -> Array:
            return wrap(states - self.centre, self.spec.is_angle)[:, varies] / self.half[varies]

        probes = places(self.sample(1000, rng))

        def gaps(states: Array) -> list[float]:
            """How far the usual point of the set is from one: in all states, and in each alone."""
            found = places(states)
            even = np.quantile(probes, (np.arange(count) + 0.5) / count, axis=0)
            alone = np.abs(np.sort(found, axis=0) - even).mean()
            return [np.log(_nearest(probes, found, 0).mean()), np.log(alone)]

        uniform = np.array([gaps(self.sample(count, rng)) for _ in range(40)])
        return bool((gaps(starts[:count]) < uniform.mean(axis=0) + 5 * uniform.std(axis=0)).all())

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Uniform starts (count, d). In a set from logs, an anchor replaces each that misses."""
        varies = (self.half > 0) & ~np.isin(range(len(self.half)), self.spec.quaternion_axes)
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

    def arrays(self) -> dict[str, Array]:
        """What a fitted file keeps."""
        return {one.name: getattr(self, one.name) for one in fields(self)[1:]}

    @classmethod
    def read(cls, spec: ClosedLoopSpec, arrays: Mapping[str, Array]) -> "StartSet":
        """From a fitted file."""
        size = len(spec.state)
        require_shapes(arrays, centre=(size,), half=(size,), anchors=(None, size))
        return cls(spec, **arrays)


def directions(count: int, size: int, rng: np.random.Generator) -> Array:
    """Uniform unit vectors (count, size)."""
    draws = rng.normal(size=(count, size))
    return draws / np.linalg.norm(draws, axis=1, keepdims=True)


def _nearest(points: Array, others: Array, rank: int) -> Array:
    """The distance (n,) from each of `points` to the nearest of `others` but `rank`."""
    out, lengths = np.empty(len(points)), (others**2).sum(axis=1)
    for first in range(0, len(points), _CHUNK):
        some = points[first : first + _CHUNK]
        squares = lengths - 2 * some @ others.T
        least = np.partition(squares, rank, axis=1)[:, rank] if rank else squares.min(axis=1)
        out[first : first + _CHUNK] = least + (some**2).sum(axis=1)
    return np.sqrt(out.clip(min=0))
