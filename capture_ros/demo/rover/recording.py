"""What happened in the rover demo."""

from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.demo.recording import Recording
from capture_ros.demo.rover.view import RoverView
from capture_ros.runtime import Decision, Driver, Shield, Verdict
from capture_ros.sim.frames import compose
from capture_ros.sim.sites import Site
from capture_ros.sim.trip import Trip
from capture_ros.tasks import Outcome, Task
from capture_ros.tasks.view import View
from capture_ros.viz.colours import PLAN, kind_colour
from capture_ros.viz.ground import placed
from capture_ros.viz.shapes import Colour, Shape, lift, planar, segments

_TUBE, _ACTED, _CAUSE, _TOUCH, _SCAN = 5, 1, 2, 4, 0  # kinds, for their colours
_FOR_AN_OBSTACLE = (Verdict.CHANGED, Verdict.CREEPING, Verdict.STOPPED)


class Moment(NamedTuple):
    """A `decision`, with the `shield` and the `driver` that have just made it, if any did."""

    decision: Decision
    shield: Shield | None = None
    driver: Driver | None = None


class Step(NamedTuple):
    """What is kept of a moment. Its shapes are in the site's frame, and only a first episode's.

    Attributes:
        verdict: What became of the command.
        is_alarmed: Whether the shield's alarm was on.
        stop: The stop's tube, and any point that the shield acted for.
        sight: The scan and the plan.
        milliseconds: How long the decision took.
    """

    verdict: Verdict
    is_alarmed: bool
    stop: list[Shape]
    sight: list[Shape]
    milliseconds: float


class RoverRecording(Recording[Step]):
    """The episodes of the rover of `task` in a `site`."""

    overview = 40

    def __init__(self, task: Task, site: Site) -> None:
        super().__init__(task)
        self.site = site
        self._view = RoverView(task, site)
        self._verdicts: list[Verdict] = []
        self._was_alarmed = False
        self._clearance = np.inf

    def step_of(self, moment: Moment, trip: Trip, milliseconds: float) -> Step:
        """What to keep of a `moment` of `trip`, which took so many `milliseconds`."""
        is_alarmed = bool(moment.shield and moment.shield.alarm)
        is_drawn = len(self.episodes) == 1
        stop = self._stop(moment, trip.odometry_frame) if is_drawn else []
        sight = self._sight(moment, trip) if is_drawn else []
        return Step(moment.decision.verdict, is_alarmed, stop, sight, milliseconds)

    def add_step(self, step: Step, trip: Trip) -> None:
        """Record a `step`, and the state of `trip` that it led to."""
        self.add_state(trip.truth())
        self.add_decision(step, trip.truth())
        self._verdicts.append(step.verdict)
        self._clearance = min(self._clearance, trip.clearance)
        self.count_alarms(len(self.alarms) + (step.is_alarmed and not self._was_alarmed))
        self._was_alarmed = step.is_alarmed

    def _stop(self, moment: Moment, frame: Array) -> list[Shape]:
        shapes = []
        tube = moment.shield.tube() if moment.shield else None
        if swept := tube and tube.swept():
            shapes.append(planar("stop tube", swept, 0.0, kind_colour(_TUBE, 0.35)))
        if moment.decision.point is not None:
            point = np.reshape(moment.decision.point, (1, 2))
            shapes.append(self._dots("obstacle it acted for", point, _CAUSE, 5))
        return [_moved(shape, frame) for shape in shapes]

    def _sight(self, moment: Moment, trip: Trip) -> list[Shape]:
        scan = trip.scan
        is_hit = np.isfinite(scan.ranges)
        hits = scan.ranges[is_hit] * [np.cos(scan.angles[is_hit]), np.sin(scan.angles[is_hit])]
        laser = compose(trip.plant.pose, np.asarray(scan.mount))
        shapes = [self._dots("scan", placed(hits.T, laser), _SCAN, 2)]
        if moment.driver:
            route = lift(segments(moment.driver.route), 0.02)
            shape = Shape("route", "lines", route, PLAN, self._view.stroke)
            shapes.append(_moved(shape, trip.odometry_frame))
        return shapes

    def _dots(self, name: str, points: Array, kind: int, strokes: float) -> Shape:
        size = strokes * self._view.stroke
        return Shape(name, "dots", lift(points, 0.03), kind_colour(kind), size)

    def view(self) -> View:
        """The site, around the first episode's path and its goal."""
        places = [state[:2] for state in (self.site.goal, *self.episodes[0].states)]
        self._view.keep_to(np.array(places))
        return self._view

    def marks(self, step: int) -> list[Shape]:
        """Where commands were changed for an obstacle before a `step`, and any touch."""
        episode = self.episodes[0]
        places = np.array(episode.states)[:, :2]
        acted = [index for index in range(step) if self._verdicts[index] in _FOR_AN_OBSTACLE]
        shapes = [self._dots("command changed", places[acted], _ACTED, 4)]
        if episode.outcome == Outcome.FAILURE and step == len(episode.actions):
            shapes.append(self._view.ring("touch", places[-1], kind_colour(_TOUCH)))
        return shapes

    def verdict(self, decision: Step, state: Array) -> None:
        """None for any `state`: the tube of a `decision` is for a stop, which is seldom made."""

    def figures(self) -> dict[str, Any]:
        """The share of commands that were changed, and the least clearance in metres."""
        if not self._verdicts:
            return {}
        changed = np.mean([verdict != Verdict.PASSED for verdict in self._verdicts])
        return {"share_changed": float(changed), "least_clearance": float(self._clearance)}

    def legend(self) -> dict[str, Colour]:
        """The colours of what was drawn, by name."""
        drawn = [shape for step in self.shown.values() for shape in (*step.sight, *step.stop)]
        drawn += self.marks(len(self.episodes[0].actions))
        return {shape.name: shape.colour for shape in drawn if len(shape.points)}

    def predicted(self, view: View, decision: Step) -> list[Shape]:
        """The stop's tube and any point that a `decision` acted for, in any `view`."""
        return decision.stop

    def planned(self, view: View, decision: Step) -> list[Shape]:
        """The scan and the planner's route at a `decision`, in any `view`."""
        return decision.sight


def _moved(shape: Shape, frame: Array) -> Shape:
    points = shape.points
    return shape._replace(points=np.column_stack([placed(points, frame), points[:, 2]]))
