"""The stand-in as a particle model, and as a fitted file's arrays."""

import copy
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, get_type_hints

import numpy as np

from capture_ros.arrays import Array, single
from capture_ros.files.archive import require_shapes
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.distilling.network import Encoding, Network
from capture_ros.regions.distilling.rollout import Dynamics, Frame, roll_out
from capture_ros.regions.distilling.settling import settle
from capture_ros.regions.distilling.walls import is_learned
from capture_ros.regions.model import Inputs, Parameter, ParticleModel
from capture_ros.regions.noise import noise_draws
from capture_ros.regions.system import System

_PREFIX = "stand_in"


def is_stand_in(arrays: Mapping[str, Array]) -> bool:
    """Whether a calibration's learned `arrays` are those of a `StandIn`."""
    return f"{_PREFIX}.linear" in arrays


class StandIn(ParticleModel):
    """A compiled model in place of the slow one of a `system`, which it never steps.

    Args:
        system: The robot. If its model has `parameters`, they are reported as they were fitted.
        dynamics: What was learned.
        doubt: Clouds with a gap under this are settled by the space itself; none, if it is 0.
        errors: (3, c). Root-mean-square distances on the log, at the last calibrated step: of the
            slow model from the log, of the stand-in from the log, and between the two.

    Attributes:
        slow: The model that it stands in for.

    Raises:
        ValueError: An array does not suit the system. The kernel does not check.
    """

    def __init__(self, system: System, dynamics: Dynamics, doubt: float, errors: Array) -> None:
        _require_consistent(dynamics, system)
        self.slow = system.model
        self.dynamics = dynamics
        self.doubt = doubt if is_learned(dynamics.walls) else 0.0
        self.errors = errors
        self.uses_previous = system.model.uses_previous
        self._space = system.space
        self._axes = system.axes
        self._flat = (*_flattened(dynamics, _PREFIX).values(), *_frame_of(system))
        self._fix({name: one.value for name, one in system.model.parameters.items()})

    @classmethod
    def from_arrays(cls, system: System, arrays: Mapping[str, Array]) -> "StandIn":
        """The stand-in for `system` whose `arrays` these are. Raises ValueError for bad ones."""
        require_shapes(arrays, errors=(3, len(system.axes)), doubt=())
        dynamics = _nested(Dynamics, arrays, _PREFIX)
        return cls(system, dynamics, float(arrays["doubt"]), arrays["errors"])

    def arrays(self) -> dict[str, Array]:
        """All that a fitted file needs to hold of it."""
        own = {"doubt": np.array(self.doubt), "errors": self.errors}
        return _flattened(self.dynamics, _PREFIX) | own

    def with_arrays(self, arrays: Mapping[str, Array]) -> "StandIn":
        """Itself, as it was made from those `arrays`."""
        return self

    def with_values(self, values: Mapping[str, float]) -> "StandIn":
        """A copy that reports these `values`. It predicts as before, having learned from them."""
        model = copy.copy(self)
        model._fix(values)
        if values and values.keys() == self.slow.parameters.keys():
            model.slow = self.slow.with_values(values)
        return model

    def _fix(self, values: Mapping[str, float]) -> None:
        self.parameters = {name: Parameter(value, value, value) for name, value in values.items()}

    def settled(self, state: Array, previous: Array) -> Array:
        """As the slow model says of the `state` (d,) and the `previous` action (m,)."""
        return self.slow.settled(state, previous)

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """`count` float32 particles after each step of `inputs`, contracted past `window`.

        `rng` is not used: the noise is a fixed pattern, so equal queries get equal regions.
        """
        starts, actions, previous = map(single, inputs)
        size, samples = starts.shape
        steps = len(actions)
        draws = _draws(count, len(self._axes), size)
        particles = np.empty((steps, size, count, samples), np.float32)
        gaps = np.empty((steps if self.doubt else 0, count, samples), np.float32)
        fields = starts, actions, previous
        roll_out(self._flat, fields, draws, int(window), particles, gaps)
        if self.doubt:
            self._settle(particles, gaps, inputs.starts)
        return particles

    def _settle(self, particles: Array, gaps: Array, starts: Array) -> None:
        """Whole clouds, as one that is near a wall may reach across a passage to another."""
        is_near = gaps.min(axis=1, keepdims=True) < self.doubt
        near = np.flatnonzero(np.broadcast_to(is_near, gaps.shape))
        if not len(near):
            return
        axes = self._axes
        cloud = gaps[0].size
        places = (near + near // cloud * (len(starts) - 1) * cloud)[:, None] + axes * cloud
        points = particles.take(places).astype(np.float64)
        refuge = starts[axes].T[near % starts.shape[1]]
        walls = self.dynamics.walls
        particles.put(
            places, settle(self._space, walls, self.doubt, points, gaps.take(near), refuge)
        )


@lru_cache
def _draws(count: int, names: int, size: int) -> Array:
    """(`count`, `size`). The first `names` are uncorrelated, even if not all can be."""
    draws = noise_draws(count, 1, size)[0].copy()
    if 2 * size > count:
        draws[:names] = noise_draws(count, 1, names)[0]
    return single(draws.T)


def _frame_of(system: System) -> Frame:
    sides = np.full((2, len(system.spec.state)), np.inf)
    sides[0] = -np.inf
    if isinstance(system.space, BoxSpace):
        sides[:, system.axes] = system.space.lower, system.space.upper
    rounded = single(sides)
    outside = np.array([rounded[0] < sides[0], rounded[1] > sides[1]])
    inwards = np.where(outside, np.nextafter(rounded, rounded[::-1]), rounded)
    vectors = np.ascontiguousarray(system.pose.vectors, np.int64)
    order = np.append(system.axes, np.setdiff1d(range(sides.shape[1]), system.axes))
    return Frame(system.axes, order, system.pose.heading or 0, vectors, inwards)


def _flattened(part: Any, name: str) -> dict[str, Array]:
    """The arrays in nested named tuples, by their dotted paths from `name`."""
    if not isinstance(part, tuple):
        return {name: part}
    fields = (_flattened(value, f"{name}.{key}") for key, value in part._asdict().items())  # type: ignore[attr-defined]
    return {path: array for field in fields for path, array in field.items()}


def _nested(kind: Any, arrays: Mapping[str, Array], name: str) -> Any:
    """The inverse of `_flattened`, for a named tuple of this `kind`."""
    if not hasattr(kind, "_fields"):
        return np.ascontiguousarray(arrays[name])
    hints = get_type_hints(kind)
    return kind(*(_nested(hints[key], arrays, f"{name}.{key}") for key in kind._fields))


def _require_consistent(dynamics: Dynamics, system: System) -> None:
    size = len(system.spec.state)
    names = len(system.axes)
    walls, cloud = dynamics.walls, dynamics.cloud
    count = len(walls.reach)
    known = _require_encoding(dynamics.encoding, size + 2 * len(system.spec.action))
    cells = len(walls.chart)
    require_shapes(walls._asdict(), np.float32, chart=(cells, cells, count, 3))
    require_shapes(walls._asdict(), np.float32, strides=(names if cells else 0,))
    if cells and not names == len(walls.encoding.plain) == 2:
        raise ValueError("its stand-in has a chart, but no plane")
    inputs = known + (2 + len(walls.strides)) * count
    _require_network(dynamics.mean, inputs, size)
    _require_network(cloud.network, inputs, size * (size + 1))
    _require_network(walls.network, _require_encoding(walls.encoding, names), count)
    require_shapes(walls._asdict(), np.float32, nudges=(names,), mobility=(names,), reach=(count,))
    own = dynamics._asdict()
    require_shapes(own, np.float32, linear=(size, known + 1))
    require_shapes(cloud._asdict(), np.float32, spreads=(size,), correlations=(size, size))
    require_shapes(cloud._asdict(), np.float32, growth=(None, size), limits=(size,))
    require_shapes(own, np.bool_, wraps=(size,))
    sizes = np.hstack([walls.nudges, walls.mobility, walls.reach, cloud.limits])
    if not ((sizes > 0).all() and len(cloud.growth)) or (is_learned(walls) and not count):
        raise ValueError("its stand-in's arrays do not agree")


def _require_encoding(encoding: Encoding, rows: int) -> int:
    """How many inputs it makes of so many `rows`."""
    require_shapes(encoding._asdict(), np.int64, plain=(None,), angles=(None,))
    inputs = len(encoding.plain) + 2 * len(encoding.angles)
    require_shapes(encoding._asdict(), np.float32, scaling=(2, inputs))
    if not np.isin(np.hstack([encoding.plain, encoding.angles]), range(rows)).all():
        raise ValueError("its stand-in reads a state that the task lacks")
    return inputs


def _require_network(network: Network, inputs: int, outputs: int) -> None:
    width = len(network.first)
    require_shapes(
        network._asdict(),
        np.float32,
        first=(width, inputs + 1),
        middle=(None if width else 0, width, width + 1),
        last=(outputs, width + inputs + 1),
    )
