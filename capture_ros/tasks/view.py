"""How a task is drawn. This plain view shows the first two configuration names as x and y."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions import Region, System, Tube
from capture_ros.regions.calibration import Calibration
from capture_ros.tasks.plant import Percept
from capture_ros.tasks.task_file import TaskFile
from capture_ros.viz.colours import INK, PLAN, kind_colour
from capture_ros.viz.ground import outline_shapes
from capture_ros.viz.region_geometry import region_shapes
from capture_ros.viz.shapes import Camera, Colour, Shape, lift, planar, segments
from capture_ros.viz.solids import obstacle_shapes
from capture_ros.viz.stage import Stage
from capture_ros.world.obstacles import Obstacle

_STROKES = 400  # from one side of the scene to the other
_ERRORS = 100  # the same, in the model's errors, where the log sets no bounds


class _Task(Protocol):
    @property
    def spec(self) -> TaskFile: ...

    @property
    def system(self) -> System: ...


class View:
    """The drawing of a `task`, for RViz and for pictures. Later shapes are drawn over earlier ones.

    Shapes are in metres, in the fixed frame.

    Attributes:
        axes: Where the drawn names (c,) stand in the state.
        kinds: The names of the kinds of stratum.
        lower: The lower corner (2,) of what is shown.
        upper: Its upper corner (2,).
        stroke: The width of a thin line.
        labels: What RViz's legend calls the shapes of each name. If empty, it lists every name.
        has_scale: Whether the task tells how large its scene is, by bounds, a footprint or a view.
    """

    labels: Mapping[str, str] = {}
    has_scale = True
    _base: tuple[Array, Array] | None = None  # a footprint, and where its pose is in the state
    _obstacles: tuple[Obstacle, ...] = ()

    def __init__(self, task: _Task) -> None:
        self.axes = task.system.axes
        self.kinds = task.system.space.kinds
        self.lower = np.full(2, -1.0)
        self.upper = np.full(2, 1.0)
        self.has_scale = bool(task.spec.view or task.spec.footprint)
        for axis, name in enumerate(task.spec.configuration[:2]):
            sides = task.spec.space.bounds.get(name, (np.inf, np.inf))
            if np.isfinite(sides).all():
                self.lower[axis], self.upper[axis] = sides
                self.has_scale = True
        self.stroke = float((self.upper - self.lower).max()) / _STROKES
        is_drawn = task.spec.position == task.spec.configuration[:2]
        spec = task.spec
        if spec.footprint and len(spec.pose) == 3 and spec.pose[:2] == spec.configuration[:2]:
            self._base = np.array(spec.footprint), spec.axes(spec.pose)
        self._obstacles = task.spec.obstacles if is_drawn else ()

    def fit_to(self, calibration: Calibration) -> None:
        """Unless it `has_scale`, show the configurations that a `calibration` covers."""
        if self.has_scale:
            return
        reach = _ERRORS / 2 * float(calibration.scale[-1, :2].max()) or 1.0
        self.lower, self.upper = np.full(2, -reach), np.full(2, reach)
        for axis, sides in enumerate(calibration.envelope[:, self.axes[:2]].T):
            if np.isfinite(sides).all() and sides[0] < sides[1]:
                self.lower[axis], self.upper[axis] = sides
        self.stroke = float((self.upper - self.lower).max()) / _STROKES

    def embed(self, configurations: Array) -> Array:
        """Where `configurations` (n, c) are in the fixed frame: (n, 3)."""
        return lift(np.pad(configurations, ((0, 0), (0, 1)))[:, :2], 2 * self.stroke)

    def scene(self) -> list[Shape]:
        """What never moves: here, the task's obstacles, if they are over the drawn names."""
        return obstacle_shapes(self._obstacles)

    def surroundings(self, percept: Percept) -> list[Shape]:
        """What stays for one episode, from its first `percept`."""
        return []

    def robot(self, state: Array) -> list[Shape]:
        """The robot in a `state` (d,): its footprint, if it has one."""
        if self._base:
            corners, pose = self._base
            return outline_shapes(corners, state[pose], 3 * self.stroke, self.stroke)
        return [Shape("robot", "dots", self.embed(state[None, self.axes]), INK, 6 * self.stroke)]

    def cameras(self, state: Array) -> list[Camera]:
        """The panels of a picture of the robot in a `state` (d,)."""
        x, y = (self.lower + self.upper) / 2
        width, height = 1.06 * (self.upper - self.lower)
        return [Camera((0, 1), (x, y), width, height)]

    def stage(self, state: Array) -> Stage:
        """What RViz first shows: here, all of a picture's first panel for a `state` (d,)."""
        return Stage.of_camera(self.cameras(state)[0])

    def focus(self, shape: Shape) -> Array:
        """The points (n, 3) of a region's `shape` that RViz's close-up must hold: here, all."""
        return shape.points

    def readout(self, state: Array) -> list[str]:
        """Lines for RViz's status to say of a `state` (d,)."""
        return []

    def path(self, name: str, states: Array, colour: Colour) -> Shape:
        """A line through `states` (n, d), of this `name` and `colour`."""
        return Shape(name, "lines", segments(self.embed(states[:, self.axes])), colour, self.stroke)

    def particles(self, configurations: Array) -> Shape:
        """A dot for each particle among `configurations` (n, c)."""
        return Shape("particles", "dots", self.embed(configurations), INK, self.stroke)

    def region(self, region: Region) -> list[Shape]:
        """A shape for each kind of stratum that `region` has a part in, named after the kind."""
        lower, upper = region.bounds()
        if np.isnan(lower).any():
            return []
        reach = (self.upper - self.lower).max()
        centre = region.particles[0]
        margin = 0.01 * region.scale
        view = (
            np.where(np.isfinite(lower), lower - margin, centre - reach),
            np.where(np.isfinite(upper), upper + margin, centre + reach),
        )
        parts = region_shapes(region, view)
        if parts is None:
            return self._sampled(region, *view)
        shapes = []
        for name, part in parts.items():
            kind = self.kinds.index(name)
            colour = kind_colour(kind, 1.0 if part.area == 0 else 0.25)
            shapes.append(planar(name, part, (1 + kind) * self.stroke / 2, colour, 2 * self.stroke))
        return shapes

    def tube(self, tube: Tube) -> list[Shape]:
        """The ground that a `tube` sweeps, under its predicted path; nothing if it is unbounded."""
        swept = tube.swept()
        if swept is None:
            return []
        path = segments(lift(tube.path[:, :2], 2 * self.stroke))
        return [
            planar("tube", swept, 0.0, kind_colour(1, 0.3), self.stroke),
            Shape("predicted", "lines", path, PLAN, self.stroke),
        ]

    def _sampled(self, region: Region, lower: Array, upper: Array) -> list[Shape]:
        """Dots at members of a region that has no planar geometry."""
        draws = np.random.default_rng(0).uniform(-0.1, 1.1, (600, len(lower))).clip(0, 1)
        kinds, points = region.space.locate(lower + draws * (upper - lower))
        inside = region.contains(points)
        return [
            Shape(name, "dots", self.embed(points[chosen]), kind_colour(kind, 0.6), self.stroke)
            for kind, name in enumerate(self.kinds)
            if (chosen := inside & (kinds == kind)).any()
        ]
