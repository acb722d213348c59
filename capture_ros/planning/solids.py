"""Hazards that are made of convex shapes."""

from abc import ABC, abstractmethod
from itertools import product
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.planning.convex import Convex, nearest_shapes
from capture_ros.planning.problem import Encounter
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.system import System

_MOST_ANGLES = 6
_TURN = 2 * np.pi


class Placed(NamedTuple):
    """A hazard's `shapes` in one system, and whether each may meet each of its `kinds` (m, ·)."""

    shapes: Convex
    kinds: Array


class Solids(ABC):
    """Measured along each step's chord, so that a fast rollout cannot jump a thin shape.

    They lie in one `kind` of stratum; or, if that is None, in every kind that they reach.
    """

    kind: int | None = None
    _last: tuple[System, Placed] | None = None

    @abstractmethod
    def shapes(self, system: System) -> Convex:
        """At least one shape. Raises InputError if they do not suit the system."""

    def placed(self, system: System) -> Placed:
        """The shapes, with a copy a turn away on either side in each angle."""
        last = self._last
        if last is None or last[0].spec is not system.spec or last[0].space is not system.space:
            shapes = _round_the_circle(self.shapes(system), system.is_angle[system.axes])
            self._last = last = system, Placed(shapes, self._kinds(shapes, system))
        return last[1]

    def __call__(self, forecast: Forecast) -> Encounter:
        """How close each rollout comes."""
        system = forecast.system
        shapes = self.placed(system).shapes
        found = nearest_shapes(forecast.path, system.axes, system.is_angle, shapes)
        return Encounter(*found, self.kind or 0)

    def _kinds(self, shapes: Convex, system: System) -> Array:
        count = len(system.space.kinds)
        if self.kind is not None:
            if self.kind not in range(count):
                raise InputError(f"a hazard's kind is {self.kind}; give 0 to {count - 1}")
            return np.tile(np.arange(count) == self.kind, (len(shapes.radii), 1))
        reach = np.where(system.is_angle[system.axes], np.inf, np.abs(shapes.radii[:, None]))
        boxes = np.array([shapes.lower - reach, shapes.upper + reach])
        lower, upper = system.space.clip_kinds(boxes[:, None].repeat(count, axis=1))
        return np.ascontiguousarray((lower <= upper).all(axis=2).T)


def _round_the_circle(shapes: Convex, is_angle: Array) -> Convex:
    """A chord starts within ±π and is at most π long, so three copies are all that it can meet."""
    parts = []
    for lower, upper, normal, radius in zip(*shapes, strict=True):
        turning = is_angle & (upper - lower < _TURN)
        if turning.sum() > _MOST_ANGLES:
            raise InputError(f"a hazard spans {turning.sum()} angles; at most {_MOST_ANGLES} may")
        turns = np.zeros((3 ** turning.sum(), len(lower)))
        turns[:, turning] = list(product((0, -1, 1), repeat=turning.sum()))
        turns[:, turning] -= np.rint((lower[turning] + upper[turning]) / (2 * _TURN))
        whole = np.where(is_angle & ~turning, np.inf, 0)
        parts += [(lower - whole + by, upper + whole + by, normal, radius) for by in _TURN * turns]
    return Convex(*(np.array(column, np.float64) for column in zip(*parts, strict=True)))
