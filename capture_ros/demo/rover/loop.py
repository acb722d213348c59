"""The rover's episodes."""

import time
from collections.abc import Callable

from capture_ros.arrays import Array
from capture_ros.demo.rover.methods import controller
from capture_ros.demo.rover.recording import Moment, RoverRecording
from capture_ros.demo.rover.stack import RoverStack
from capture_ros.regions import RegionPredictor
from capture_ros.runtime import Observation
from capture_ros.sim.trip import Trip
from capture_ros.tasks import Outcome


def record_trip(
    trip: Trip,
    decide: Callable[[], Moment],
    drive: Callable[[Array], None],
    recording: RoverRecording,
    real_time: bool,
    watch: Callable[[Observation], None],
    stopped: Callable[[], bool],
) -> None:
    """Run one episode, and record it.

    Args:
        trip: The episode, at its start.
        decide: Lets the controller decide one step.
        drive: Steps `trip` under the decision's action.
        recording: Gets the true states and the decisions.
        real_time: Whether each step takes at least its period.
        watch: Is shown the true state that each step leads to.
        stopped: Is asked before each step whether to leave.
    """
    recording.add_state(trip.truth())
    while trip.truth().outcome == Outcome.RUNNING and not stopped():
        began = time.perf_counter()
        moment = decide()
        step = recording.step_of(moment, trip, 1e3 * (time.perf_counter() - began))
        drive(moment.decision.action)
        recording.add_step(step, trip)
        watch(trip.truth())
        if real_time:
            time.sleep(max(0.0, began + recording.task.spec.period - time.perf_counter()))


def run_rover(
    recording: RoverRecording,
    regions: RegionPredictor | None,
    stack: RoverStack,
    watch: Callable[[Observation], None] = lambda now: None,
    stopped: Callable[[], bool] = lambda: False,
) -> RoverRecording:
    """Fill and return `recording`, with the episodes of `stack`, under `regions`, without ROS 2.

    `watch` and `stopped` are as for `record_trip`.
    """
    task = recording.task
    for episode in stack.numbers():
        if stopped():
            break
        trip = Trip(task, recording.site, stack.rover, episode)
        decide = controller(task, regions, stack, trip)
        record_trip(trip, decide, trip.step, recording, stack.real_time, watch, stopped)
    return recording
