"""What is recorded of a planner and its regions."""

from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.demo.recording import Recording, StepVerdict
from capture_ros.regions import Coverage, Region
from capture_ros.regions.coverage import Outcomes
from capture_ros.tasks.view import View
from capture_ros.viz.colours import PLAN, kind_colour
from capture_ros.viz.shapes import Colour, Shape


class Decision(NamedTuple):
    """A planned `path` (T + 1, d), its calibrated `regions`, and the `milliseconds` they took."""

    path: Array
    regions: list[Region]
    milliseconds: float = 0.0


class RegionRecording(Recording[Decision]):
    """Episodes under the planner."""

    def verdict(self, decision: Decision, state: Array) -> StepVerdict | None:
        """Whether the first region of a `decision`, if any, holds the `state` (d,) after it."""
        if not decision.regions:
            return None
        region = decision.regions[0]
        point = state[None, self.task.system.axes]
        covered = bool(region.contains(point)[0])
        kind = int(region.space.locate(point).kinds[0])
        return StepVerdict(covered, kind, covered and bool(np.isinf(region.thresholds[kind])))

    def figures(self) -> dict[str, Any]:
        """Coverage by kind, and the task's own figures over all the episodes."""
        inside, kinds, unbounded = np.array(self.verdicts, dtype=int).reshape(-1, 3).T
        steps = np.arange(len(kinds))
        ratios = np.where(unbounded, np.nan, np.where(inside, 0, np.inf))
        coverage = Coverage.tally(self.task.space, Outcomes(ratios, steps, 0 * steps), kinds)
        strata = coverage.as_json()["strata"]
        task_figures = self.task.mission().figures(self.log().states) if self.episodes else {}
        return {"strata": strata, **task_figures}

    def legend(self) -> dict[str, Colour]:
        """Each kind of stratum, and the plan."""
        kinds = {name: kind_colour(kind) for kind, name in enumerate(self.task.space.kinds)}
        return {**kinds, "plan": PLAN}

    def predicted(self, view: View, decision: Decision) -> list[Shape]:
        """The regions of a `decision` as `view` draws them, with the furthest ahead underneath."""
        return [shape for region in decision.regions[::-1] for shape in view.region(region)]

    def planned(self, view: View, decision: Decision) -> list[Shape]:
        """The plan and the particles of a `decision`, as `view` draws them."""
        clouds = [region.particles for region in decision.regions]
        plan = view.path("plan", decision.path, PLAN)
        return [plan, view.particles(np.concatenate(clouds))] if clouds else [plan]
