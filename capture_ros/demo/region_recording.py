"""What is recorded of a planner and its regions."""

from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.demo.recording import Recording
from capture_ros.demo.simulation import Observation
from capture_ros.regions import Coverage, Region
from capture_ros.tasks.view import View
from capture_ros.viz.colours import PLAN, kind_colour
from capture_ros.viz.shapes import Colour, Shape


class Decision(NamedTuple):
    """What the stack made of a state: a planned `path` (T + 1, d), its regions, and the time."""

    path: Array
    regions: list[Region]
    milliseconds: float


class RegionRecording(Recording[Decision]):
    """A verdict is whether a step ended in its region, in which kind, and if that was unbounded."""

    def judge(self, decision: Decision, result: Observation) -> None:
        """By the region one step ahead."""
        region, point = decision.regions[0], result.state[None, self.task.system.axes]
        inside, kind = bool(region.contains(point)[0]), int(region.space.locate(point).kinds[0])
        self.verdicts.append((inside, kind, inside and bool(np.isinf(region.thresholds[kind]))))

    def is_test(self, verdict: tuple[int, ...]) -> bool:
        """Unless its region was unbounded."""
        return not verdict[2]

    def figures(self) -> dict[str, Any]:
        """Coverage by kind, and the task's own figures over all the episodes."""
        inside, kinds, unbounded = np.array(self.verdicts, dtype=int).reshape(-1, 3).T
        strata = Coverage.tally(self.task.space, inside, kinds, unbounded).as_json()["strata"]
        own = self.task.mission().figures(self.log().states) if self.episodes else {}
        return {"strata": strata, **own}

    def legend(self) -> dict[str, Colour]:
        """Each kind of stratum, and the plan."""
        kinds = {name: kind_colour(kind) for kind, name in enumerate(self.task.space.kinds)}
        return {**kinds, "plan": PLAN}

    def predicted(self, view: View, decision: Decision) -> list[Shape]:
        """The regions, with the furthest ahead underneath."""
        return [shape for region in decision.regions[::-1] for shape in view.region(region)]

    def planned(self, view: View, decision: Decision) -> list[Shape]:
        """The plan and the particles."""
        particles = np.concatenate([region.particles for region in decision.regions])
        return [view.path("plan", decision.path, PLAN), view.particles(particles)]
