"""All that a robot must keep clear of at one moment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import LARGEST, Array, checked
from capture_ros.errors import InputError
from capture_ros.world.convex import Convex, nearest_shapes
from capture_ros.world.embedding import embed
from capture_ros.world.obstacles import Obstacle
from capture_ros.world.sources import Shapes, Source


@dataclass(frozen=True, eq=False, init=False)
class World:
    """Shapes, placed scans and maps, all in the frame of the robot's state.

    It never changes: make a new one when a source does. It is false if it holds nothing to avoid.

    Args:
        *sources: Any of `Obstacle`, `Shapes`, a placed `Scan` and `OccupancyMap`.
        frame: The name of the state's frame. If it is "", it is the one that the sources name.

    Attributes:
        sources: The sources, with the bare obstacles first, as one `Shapes`.
        stamp: The oldest source's time in nanoseconds, or None if none has one.
        obstacles: Each `Obstacle` that was given bare or in `Shapes`.

    Raises:
        InputError: A scan is not placed, frames differ, or something is not a source.
    """

    sources: tuple[Source, ...]
    frame: str
    stamp: int | None
    obstacles: tuple[Obstacle, ...]

    def __init__(self, *sources: Source | Obstacle, frame: str = "") -> None:
        bare = Shapes((source for source in sources if not isinstance(source, Source)), frame)
        members = (bare, *(source for source in sources if isinstance(source, Source)))
        if not all(source.is_placed for source in members):
            raise InputError("a scan is in the robot's frame; give the world scan.placed(pose)")
        frames = {source.frame for source in members} - {""}
        if len(frames) > 1:
            raise InputError(f"the frames {sorted(frames)} differ; put every source in the state's")
        stamps = [source.stamp for source in members if source.stamp is not None]
        vars(self).update(  # as a frozen class cannot assign
            sources=members,
            frame=min(frames, default=""),
            stamp=min(stamps, default=None),
            obstacles=sum((source.obstacles for source in members), ()),
        )

    def __bool__(self) -> bool:
        return any(source.obstacles or len(source.rectangles) for source in self.sources)

    @cached_property
    def _shapes(self) -> dict[tuple[str, ...], Convex]:
        """What `distance` has embedded so far."""
        return {}

    def table(self, position: Sequence[str]) -> tuple[dict[str, Array], dict[str, list[str]]]:
        """The geometry that the planner and the checker read, over the names in `position`.

        Scans and maps become boxes over the first two names, without end along any others.

        Returns:
            For each shape that is present, its obstacles' `values` (m, ·); and their names (m,).

        Raises:
            InputError: An obstacle has another number of dimensions than `position`.
        """
        blocks: dict[str, list[ArrayLike]] = defaultdict(list)
        names = defaultdict(list)
        for source in self.sources:
            for number, obstacle in enumerate(source.obstacles):
                _require_dimensions(obstacle.dimensions, position)
                blocks[obstacle.shape].append([obstacle.values])
                names[obstacle.shape].append(obstacle.name or f"{obstacle.shape} {number}")
            if count := len(source.rectangles):
                _require_dimensions(max(len(position), 2), position)
                boxes = np.tile([[-LARGEST], [LARGEST]], (count, 1, len(position)))
                boxes[..., :2] = source.rectangles.reshape(count, 2, 2)
                blocks["box"].append(boxes.reshape(count, -1))
                names["box"] += [source.name] * count
        return {shape: np.concatenate(rows) for shape, rows in blocks.items()}, names

    def distance(self, points: ArrayLike) -> Array:
        """How far each of `points` (…, p) is from the nearest obstacle: (…), in single precision.

        It is 0 inside an obstacle, and infinite in an empty world. No axis wraps.

        Raises:
            InputError: A point is not finite, or has another number of dimensions than an obstacle.
        """
        points = np.atleast_1d(points)
        names = tuple(f"axis {axis}" for axis in range(points.shape[-1]))
        columns = checked(points, names, "a point").reshape(-1, len(names)).T
        if not self:
            return np.full(points.shape[:-1], np.inf, np.float32)
        axes = np.arange(len(names))
        is_angle = np.zeros(len(names), bool)
        if names not in self._shapes:
            self._shapes[names] = embed(self.table(names)[0], axes, is_angle, 0.0)
        shapes = self._shapes[names]
        clearance, _ = nearest_shapes(np.array([columns] * 2, order="C"), axes, is_angle, shapes)
        return clearance.clip(0).reshape(points.shape[:-1])


def _require_dimensions(dimensions: int, position: Sequence[str]) -> None:
    if dimensions != len(position):
        raise InputError(
            f"an obstacle has {dimensions} dimensions, but the task's position "
            f"has {len(position)}: {list(position)}"
        )
