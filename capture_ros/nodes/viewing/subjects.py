"""What a layout looks at: how it is framed, where its robot is, and what its colours mean."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.calibration import Calibration
from capture_ros.roa import Label
from capture_ros.runtime import Observation
from capture_ros.tasks import Task
from capture_ros.viz.close_up import CloseUp
from capture_ros.viz.colours import ASKED, BAD, INK, PLAN, TRAIL, WALL, kind_colour, label_colour
from capture_ros.viz.panel import Key, keys_of
from capture_ros.viz.shapes import Shape, segments
from capture_ros.viz.slice_shapes import SIDE
from capture_ros.viz.solids import BAND_KEYS, fence, in_space
from capture_ros.viz.stage import NEAR, Stage

_ORIGIN = (0.0, 0.0, 0.0)
_LENGTHS_IN_VIEW = 15  # of a wheeled robot, from the bottom of the window to its top


class Subject:
    """The robot of a `task`, as one layout shows it.

    Attributes:
        stage: How it is framed.
        needs_calibration: Whether only the regions' calibration can tell its scale.
        names: Those of the grid's two axes; empty for no grid.
        scene: What never moves, unless another node draws it.
        close_up: Its regions magnified, if it has any.
    """

    stage: Stage
    names: tuple[str, ...] = ("x", "y")
    close_up: CloseUp | None = None
    needs_calibration = False

    def __init__(self, task: Task) -> None:
        self.spec = task.spec
        self.scene: list[Shape] = []

    def fit_to(self, calibration: Calibration) -> None:
        """Take the scale from a `calibration`, if it is needed."""

    def place(self, state: Array) -> Array | None:
        """Where the robot is (3,) in a `state` (d,), if the camera is to follow it."""
        return None

    def shapes(self, now: Observation) -> list[Shape]:
        """What no other node draws of the robot `now`."""
        return []

    def keys(self, now: Observation | None) -> list[Key]:
        """The legend, for the robot as it is `now`, if that is known."""
        return []

    def readout(self, state: Array) -> list[str]:
        """What else the status should say of a `state` (d,)."""
        return []


def _around_base(task: Task, lengths: float) -> Stage:
    """A stage that follows a wheeled robot, and is so many of its `lengths` high."""
    if not task.spec.footprint:
        raise InputError(f"{task.source}: give a footprint")
    return Stage(_ORIGIN, lengths * float(np.ptp(task.spec.footprint, axis=0).max()), slack=NEAR)


class Wheeled(Subject):
    """The base of a `task` with a footprint, which the shield draws."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.stage = _around_base(task, _LENGTHS_IN_VIEW)

    def place(self, state: Array) -> Array:
        """Its pose's x and y in `state`."""
        return np.append(state[self.spec.axes(self.spec.pose[:2])], 0)


class Demo(Subject):
    """A task with a `View`, whose plant draws the scene and the robot."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.view = view = task.view()
        origin = np.zeros(len(task.spec.state))
        self.stage = view.stage(origin)
        self._scene = view.scene()
        axes = view.cameras(origin)[0].axes
        self.names = self.names if axes == (0, 1) else ()
        self.kinds = getattr(view, "kinds", ())
        self.close_up = CloseUp(self._scene, axes, view.focus) if self.kinds else None

    def place(self, state: Array) -> Array:
        """Where the view draws `state`."""
        return self.view.embed(state[None, self.view.axes])[0]

    def keys(self, now: Observation | None) -> list[Key]:
        """The view's own shapes `now`, and each kind of region."""
        view = self.view
        drawn = [*view.robot(now.state), *view.surroundings(now.percept)] if now else []
        regions = [
            Key(f"region: {kind.replace('_', ' ')}", kind_colour(index, 0.7))
            for index, kind in enumerate(self.kinds)
        ]
        return keys_of([*drawn, *self._scene], view.labels) + regions

    def readout(self, state: Array) -> list[str]:
        """What the view says of `state`."""
        return self.view.readout(state)


class Flight(Demo):
    """A robot that is sent from waypoint to waypoint, by a setpoint."""

    def shapes(self, now: Observation) -> list[Shape]:
        """The setpoint `now`, the way to the next waypoint, and a line down to the floor."""
        stroke = self.view.stroke
        place = self.place(now.state)
        way = np.vstack([now.applied, *now.waypoints[:1]])
        return [
            Shape("way", "lines", segments(way), TRAIL, stroke / 2),
            Shape("height", "lines", place * [[1, 1, 1], [1, 1, 0]], TRAIL, stroke / 3),
            Shape("setpoint", "balls", way[:1], PLAN, 5 * stroke),
        ]

    def keys(self, now: Observation | None) -> list[Key]:
        """The view's own shapes `now`, the setpoint and the band."""
        return [*super().keys(now), *BAND_KEYS[:4]]


class Predicted(Demo):
    """The robot of any `task` that a region server follows. No plant draws it."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        spec = task.spec
        self.scene = self._scene
        if spec.view:
            return
        self.names = spec.configuration[:2]
        if spec.footprint:
            self.stage = _around_base(task, _LENGTHS_IN_VIEW / 2.5)
        bounds = [spec.space.bounds.get(name, (-np.inf, np.inf)) for name in self.names]
        self.scene += fence("bounds", bounds, self.stage.height, WALL)
        self.needs_calibration = not self.view.has_scale

    def fit_to(self, calibration: Calibration) -> None:
        """Show what the `calibration` covers."""
        self.view.fit_to(calibration)
        self.stage = self.view.stage(np.zeros(len(self.spec.state)))
        self.needs_calibration = False

    def shapes(self, now: Observation) -> list[Shape]:
        """The robot `now`."""
        return self.view.robot(now.state)

    def keys(self, now: Observation | None) -> list[Key]:
        """The view's own shapes `now`, each kind of region, and any tube."""
        tube = [Key("tube: all that it may sweep", kind_colour(1, 0.3))] * bool(self.spec.pose)
        path = Key("predicted path", PLAN, "lines")
        return [
            *super().keys(now),
            *tube,
            path,
            Key("the state that was asked about", ASKED, "balls"),
        ]


class Banded(Subject):
    """The robot of any `task` that a checker follows, over its `position` or first three states."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        spec = task.spec
        self.names = spec.position or spec.state[:3]
        self._axes = spec.axes(self.names)
        starts = np.array([spec.starts.get(name, (0, 0)) for name in self.names], float)
        x, y, z = in_space(starts.mean(axis=1)[None])[0].tolist()
        span = float(np.ptp(starts, axis=1).max()) or 1.0
        self.stage = Stage((x, y, z), 1.2 * span, slack=0.3)
        if len(self.names) > 2:
            self.stage = Stage((x, y, z), 0.6 * span, pitch=0.6, slack=NEAR)
        limits = [spec.limits.get(name, (-np.inf, np.inf)) for name in self.names[:2]]
        self.scene = fence("limits", limits, span, BAD)

    def place(self, state: Array) -> Array:
        """Its position in `state`."""
        return in_space(state[None, self._axes])[0]

    def shapes(self, now: Observation) -> list[Shape]:
        """The robot `now`, as a ball of its radius."""
        size = max(2 * self.spec.radius, self.stage.height / 60)
        return [Shape("robot", "balls", self.place(now.state)[None], INK, size)]

    def keys(self, now: Observation | None) -> list[Key]:
        """The robot, its band, and what it must keep clear of, whatever it is `now`."""
        return [Key("robot, or the start", INK, "balls"), *BAND_KEYS, *keys_of(self.scene, {})]


class Sliced(Subject):
    """A verifier's slice, which has axes of its own."""

    stage = Stage((-0.1, -0.22, 0.0), 1.35 * SIDE)
    names = ()

    def keys(self, now: Observation | None) -> list[Key]:
        """The three labels and the dots, whatever the robot is `now`."""
        meanings = "Succ: certified to succeed", "Fail: certified to fail", "Uncertain: neither"
        keys = [Key(text, label_colour(one)) for one, text in zip(Label, meanings, strict=True)]
        return [*keys, Key("a state, coloured by its own label", INK, "balls")]
