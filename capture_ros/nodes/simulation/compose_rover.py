"""The rover demo's nodes in one process, in lockstep."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rclpy.executors import SingleThreadedExecutor, TimeoutException

from capture_ros.demo.rover.loop import record_trip
from capture_ros.demo.rover.recording import Moment, RoverRecording
from capture_ros.demo.rover.stack import RoverStack
from capture_ros.files.schema import Schema
from capture_ros.nodes.driver import DriverNode
from capture_ros.nodes.shield import ShieldNode
from capture_ros.nodes.simulation.compose import as_overrides
from capture_ros.nodes.simulation.follower import FollowerNode
from capture_ros.nodes.simulation.rover import RoverNode
from capture_ros.nodes.spinning import destroy_nodes, ros_executor, spin_once
from capture_ros.regions import RegionPredictor
from capture_ros.runtime import Decision, Observation, Verdict

_GLOBAL_TOPICS = ("clock", "tf", "tf_static")
_DISCOVERY_SECONDS = 20.0


def run_rover_nodes(
    recording: RoverRecording,
    regions: RegionPredictor | None,
    stack: RoverStack,
    watch: Callable[[Observation], None],
    stopped: Callable[[], bool],
) -> RoverRecording:
    """Fill and return `recording`, through the nodes that a real robot runs.

    `regions`, `stack`, `watch` and `stopped` are as for `run_rover`.
    All is in a namespace of its own, so that no real robot hears its cmd_vel, /clock or /tf.
    """
    namespace = f"/demo_{os.getpid()}"
    arguments = ["--ros-args", "--log-level", "error", "-r", f"__ns:={namespace}"]
    for topic in _GLOBAL_TOPICS:
        arguments += ["-r", f"/{topic}:={namespace}/{topic}"]
    with ros_executor(arguments) as executor:
        for episode in stack.numbers():
            if stopped():
                break
            nodes = _Nodes(executor, recording, regions, stack, episode)
            trip = nodes.rover.trip
            record_trip(trip, nodes.decide, nodes.drive, recording, stack.real_time, watch, stopped)
            destroy_nodes(executor)
    return recording


class _Nodes:
    """The nodes of one `episode`, added to an `executor`, once they have found each other."""

    def __init__(
        self,
        executor: SingleThreadedExecutor,
        recording: RoverRecording,
        regions: RegionPredictor | None,
        stack: RoverStack,
        episode: int,
    ) -> None:
        self._executor = executor
        site = recording.site
        self.rover = self._add(RoverNode, stack.rover, site, episode, True)
        self._shield = self._add(ShieldNode, stack.shield, regions, True)
        self._planner = None
        if stack.method == "planner":
            self._planner = self._add(DriverNode, stack.planner, regions, True)
        else:
            self._add(FollowerNode, stack.follower, site)
        deadline = time.monotonic() + _DISCOVERY_SECONDS
        while self.rover.count_subscribers("odom") < 1 + bool(self._planner):
            if time.monotonic() > deadline:
                raise RuntimeError("the demo's nodes did not find each other")
            spin_once(executor)

    def _add(self, form: Any, settings: Schema, *arguments: Any) -> Any:
        overrides = as_overrides({**settings.model_dump(), "use_sim_time": True})
        node = form(*arguments, parameter_overrides=overrides)
        self._executor.add_node(node)
        return node

    def decide(self) -> Moment:
        """Publish the robot's senses and then the time, and let every node answer."""
        for publish in (self.rover.publish, self.rover.tick):
            publish()
            self._drain()
        shield = self._shield
        decision = shield.decision or Decision(shield.stop_action, Verdict.PASSED, "", None)
        if self._planner is None:
            return Moment(decision, shield.shield)
        if decision.verdict == Verdict.PASSED:
            decision = self._planner.decision or decision
        return Moment(decision, shield.shield, self._planner.driver)

    def drive(self, action: object) -> None:
        """Step the robot, which has its `action` from cmd_vel."""
        self.rover.advance()

    def _drain(self) -> None:
        """Run callbacks until none is ready. Within a process, a message arrives as it is sent."""
        is_busy = True
        while is_busy:
            is_busy = False
            with suppress(TimeoutException):
                while True:
                    callback, _, _ = self._executor.wait_for_ready_callbacks(timeout_sec=0)
                    callback()
                    is_busy = True
                    callback.result()
