"""What is recorded of a flight."""

from typing import Any

from capture_ros.demo.guard import Choice
from capture_ros.demo.recording import Recording
from capture_ros.demo.simulation import Observation
from capture_ros.tasks.view import View
from capture_ros.viz.colours import PLAN
from capture_ros.viz.shapes import Colour, Shape
from capture_ros.viz.solids import TUBE, tube_shape


class FlightRecording(Recording[Choice]):
    """A verdict is whether a step ended within the band that its setpoint was accepted under."""

    overview = 8

    def judge(self, decision: Choice, result: Observation) -> None:
        """A step with no band, or past its horizon, is not counted."""
        band, row = decision.band, decision.age + 1
        if band and row < len(band.times):
            inside = (band.lower[row] <= result.state) & (result.state <= band.upper[row])
            self.verdicts.append((bool(inside.all()),))

    def figures(self) -> dict[str, Any]:
        """A flight has none of its own."""
        return {}

    def legend(self) -> dict[str, Colour]:
        """The tube, which includes the robot's radius."""
        return {"tube": TUBE, "plan": PLAN}

    def predicted(self, view: View, decision: Choice) -> list[Shape]:
        """The tube."""
        return (
            [tube_shape(decision.band, view.axes, self.task.spec.radius)] if decision.band else []
        )

    def planned(self, view: View, decision: Choice) -> list[Shape]:
        """The mean, and the setpoint."""
        setpoint = Shape("setpoint", "dots", decision.setpoint[None], PLAN, 5 * view.stroke)
        return (
            [setpoint, view.path("plan", decision.band.mean, PLAN)] if decision.band else [setpoint]
        )
