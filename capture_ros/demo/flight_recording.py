"""What is recorded of a flight."""

from capture_ros.arrays import Array
from capture_ros.demo.recording import Recording, StepVerdict
from capture_ros.runtime.guard import SetpointChoice
from capture_ros.tasks.view import View
from capture_ros.viz.colours import PLAN
from capture_ros.viz.shapes import Colour, Shape
from capture_ros.viz.solids import TUBE, tube_shape


class FlightRecording(Recording[SetpointChoice]):
    """Episodes under the guard."""

    overview = 8

    def verdict(self, decision: SetpointChoice, state: Array) -> StepVerdict | None:
        """Whether the band of a `decision` holds `state` (d,); None if it has no such row."""
        band = decision.band
        row = decision.age + 1
        if not band or row >= len(band.times):
            return None
        inside = (band.lower[row] <= state) & (state <= band.upper[row])
        return StepVerdict(bool(inside.all()))

    def legend(self) -> dict[str, Colour]:
        """The tube, which includes the robot's radius."""
        return {"tube": TUBE, "plan": PLAN}

    def predicted(self, view: View, decision: SetpointChoice) -> list[Shape]:
        """The tube of a `decision`, on the axes of `view`."""
        if not decision.band:
            return []
        return [tube_shape(decision.band, view.axes, self.task.spec.radius)]

    def planned(self, view: View, decision: SetpointChoice) -> list[Shape]:
        """The setpoint of a `decision` and its band's mean, as `view` draws them."""
        shapes = [Shape("setpoint", "dots", decision.setpoint[None], PLAN, 5 * view.stroke)]
        if decision.band:
            shapes.append(view.path("plan", decision.band.mean, PLAN))
        return shapes
