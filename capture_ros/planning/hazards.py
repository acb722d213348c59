"""A world as a hazard, and the hazards that a task's `obstacles` and `limits` make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import LARGEST, Array
from capture_ros.errors import InputError
from capture_ros.planning.problem import Encounter, Hazard
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.system import System
from capture_ros.world import Obstacle, World
from capture_ros.world.convex import Convex, bounding_tree
from capture_ros.world.embedding import embed
from capture_ros.world.packets import nearest_in_packets


@dataclass(eq=False)
class WorldHazard:
    """Measures a world along each step's chord, so that a fast rollout cannot jump a thin shape.

    Attributes:
        world: What to keep clear of. It must not be empty.
        position: The configuration names that the world's axes stand for. If empty, the first of
            these with as many names as the world has axes: the configuration, the task's
            `position`, and the configuration without its angles.
        radius: The robot's, by which every shape grows.
        kind: The one kind of stratum that the shapes lie in; or None, for every kind they reach.
    """

    world: World
    position: tuple[str, ...] = ()
    radius: float = 0.0
    kind: int | None = None
    _cached: tuple[System, Convex, Convex, Array] | None = None

    def __call__(self, forecast: Forecast) -> Encounter:
        """How close each rollout of the `forecast` comes."""
        system = forecast.system
        shapes, tree, _ = self.geometry(system)
        path = forecast.path
        clearance, points = nearest_in_packets(path, system.axes, system.is_angle, shapes, tree)
        return Encounter(clearance, points, self.kind or 0)

    def geometry(self, system: System) -> tuple[Convex, Convex, Array]:
        """The m shapes in a `system`'s configuration, their tree, and the kinds (m, kinds) met.

        Raises:
            InputError: The shapes or the kind do not suit the system.
        """
        cached = self._cached
        if not (cached and cached[0].spec is system.spec and cached[0].space is system.space):
            position = self.position or self._infer_position(system)
            axes = _configuration_axes(system, position)
            table, _ = self.world.table(position)
            shapes = embed(table, axes, system.is_angle[system.axes], self.radius)
            self._cached = cached = (
                system,
                shapes,
                bounding_tree(shapes),
                self._kinds_met(shapes, system),
            )
        return cached[1:]

    def _infer_position(self, system: System) -> tuple[str, ...]:
        names = system.spec.configuration
        dimensions = self.world.obstacles[0].dimensions if self.world.obstacles else 2
        lengths = tuple(name for name in names if name not in system.spec.angles)
        for position in (names, system.constraints.position, lengths):
            if len(position) == dimensions and set(position) <= set(names):
                return position
        raise InputError(
            f"discs or obstacles have {dimensions} dimensions, but the configuration is "
            f"{list(names)}; give them {len(names)}, or name theirs in the task's position"
        )

    def _kinds_met(self, shapes: Convex, system: System) -> Array:
        count = len(system.space.kinds)
        if self.kind is not None:
            if self.kind not in range(count):
                raise InputError(f"a hazard's kind is {self.kind}; give 0 to {count - 1}")
            return np.tile(np.arange(count) == self.kind, (len(shapes.radii), 1))
        reach = np.where(system.is_angle[system.axes], np.inf, np.abs(shapes.radii[:, None]))
        boxes = np.array([shapes.lower - reach, shapes.upper + reach])
        lower, upper = system.space.clip_kinds(boxes[:, None].repeat(count, axis=1))
        return np.ascontiguousarray((lower <= upper).all(axis=2).T)


def with_task_hazards(hazards: Sequence[Hazard], system: System) -> list[Hazard]:
    """`hazards`, and the `obstacles` and `limits` of the `system`'s task if not yet among them.

    Raises:
        InputError: The task has a constraint of which regions can say nothing.
    """
    constraints = system.constraints
    if constraints.failure:
        raise InputError(
            "failure: the planner cannot tell how near a region is to a function's set; "
            "give it a task file that states that set as limits or obstacles instead"
        )
    wanted = [(constraints.obstacles, constraints.position, constraints.radius)]
    for name in constraints.limits:
        forbidden = _beyond_limits(*constraints.allowed(name), name in constraints.angles)
        wanted.append((forbidden, (name,), 0.0))
    present = [
        (hazard.world.obstacles, hazard.position, hazard.radius)
        for hazard in hazards
        if isinstance(hazard, WorldHazard)
    ]
    hazards = list(hazards)
    for obstacles, position, radius in wanted:
        if obstacles and (obstacles, position, radius) not in present:
            _configuration_axes(system, position)
            hazards.append(WorldHazard(World(*obstacles), position, radius))
    return hazards


def _configuration_axes(system: System, position: tuple[str, ...]) -> Array:
    """Where each name in `position` stands in the configuration. Raises InputError if nowhere."""
    names = system.spec.configuration
    for name in position:
        if name not in names:
            raise InputError(
                f"configuration: '{name}' has limits or obstacles, but no regions with which to "
                "keep clear of them; add it to configuration, and fit again"
            )
    return np.array([names.index(name) for name in position])


def _beyond_limits(lower: float, upper: float, is_angle: bool) -> tuple[Obstacle, ...]:
    """What two limits forbid. For an angle, that is the rest of the circle."""
    if is_angle:
        arc_end = lower + 2 * np.pi
        return (Obstacle(box=(upper, arc_end)),) if upper < arc_end else ()
    sides = [(-1.0, -lower), (1.0, upper)]
    return tuple(Obstacle(half_space=side) for side in sides if side[1] < LARGEST)
