"""A task file's `obstacles` and `limits`, as hazards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import LARGEST, Array
from capture_ros.errors import InputError
from capture_ros.planning.convex import Convex
from capture_ros.planning.problem import Hazard
from capture_ros.planning.solids import Solids
from capture_ros.regions.system import System
from capture_ros.world.obstacles import Obstacle


@dataclass
class Obstacles(Solids):
    """`obstacles` over the configuration names in `position`, for a robot of this `radius`."""

    obstacles: tuple[Obstacle, ...]
    position: tuple[str, ...]
    radius: float = 0.0

    def shapes(self, system: System) -> Convex:
        """Each reaches without end along the rest of the configuration."""
        names = system.spec.configuration
        axes = [names.index(name) for name in self.position]
        is_angle = system.is_angle[system.axes][axes]
        lower = np.full((len(self.obstacles), len(names)), -np.inf)
        shapes = Convex(lower, -lower, np.zeros(lower.shape), np.full(len(lower), self.radius))
        for row, obstacle in enumerate(self.obstacles):
            *parts, radius = _shape(obstacle, is_angle)
            shapes.lower[row, axes], shapes.upper[row, axes], shapes.normals[row, axes] = parts
            shapes.radii[row] += radius
        return shapes


def _shape(obstacle: Obstacle, is_angle: Array) -> tuple[Array, Array, Array, float]:
    """A row of `Convex`, over the obstacle's own names."""
    size, values = obstacle.dimensions, np.array(obstacle.values)
    vector, flat = values[:size], np.zeros(size)
    if obstacle.box:
        return vector, values[size:], flat, 0.0
    if obstacle.sphere:
        return vector, vector, flat, values[-1]
    lower, upper = np.full(size, -np.inf), np.full(size, np.inf)
    if np.count_nonzero(vector) > 1:
        if vector[is_angle].any():
            raise InputError(
                f"obstacles: the half_space {list(obstacle.values)} slants across an angle, "
                "which wraps; give the planner boxes or spheres there"
            )
        length = float(np.linalg.norm(vector))
        return lower, upper, vector / length, -values[-1] / length
    axis = int(np.flatnonzero(vector)[0])
    side, end = values[-1] / vector[axis], np.pi if is_angle[axis] else np.inf
    if np.sign(vector[axis]) * side > end:
        raise InputError(f"obstacles: the half_space {list(obstacle.values)} lies beyond ±π")
    lower[axis], upper[axis] = (side, end) if vector[axis] > 0 else (-end, side)
    return lower, upper, flat, 0.0


def _beyond(lower: float, upper: float, is_angle: bool) -> tuple[Obstacle, ...]:
    """What two limits forbid. For an angle, that is the rest of the circle."""
    if not is_angle:
        sides = (-1.0, -lower), (1.0, upper)
        return tuple(Obstacle(half_space=side) for side in sides if side[1] < LARGEST)
    rest = upper, lower + 2 * np.pi
    return (Obstacle(box=rest),) if rest[0] < rest[1] else ()


def with_task_hazards(hazards: Sequence[Hazard], system: System) -> list[Hazard]:
    """`hazards`, and the task's `obstacles` and `limits` if they are not yet among them.

    Raises InputError for a constraint of which regions can say nothing.
    """
    spec = system.constraints
    if spec.failure:
        raise InputError(
            "failure: the planner cannot tell how near a region is to a function's set; "
            "give it a task file that states that set as limits or obstacles instead"
        )
    own = [Obstacles(spec.obstacles, spec.position, spec.radius)]
    for name in spec.limits:
        own.append(Obstacles(_beyond(*spec.allowed(name), name in spec.angles), (name,)))
    own = [one for one in own if one.obstacles]
    for name in (name for one in own for name in one.position):
        if name not in system.spec.configuration:
            raise InputError(
                f"configuration: '{name}' has limits or obstacles, but no regions with which to "
                "keep clear of them; add it to configuration, and fit again"
            )
    return [*hazards, *(one for one in own if one not in hazards)]
