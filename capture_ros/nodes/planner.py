"""The `planner` node."""

import time
from typing import Any

from capture_ros import msg
from capture_ros.demo.settings import PilotSettings
from capture_ros.demo.steps import Observation, Pilot
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, QUEUE, StackNode
from capture_ros.nodes.goals import GoalServer
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.regions import RegionPredictor
from capture_ros.tasks import Mission, Outcome
from capture_ros.tasks.view import PLAN


class PlannerNode(StackNode[PilotSettings]):
    """Answers each state with a command, once it has a calibration and a goal."""

    def __init__(self, **options: Any) -> None:
        super().__init__("planner", **options)
        self._predictor: RegionPredictor | None = None
        self._pilot: Pilot | None = None
        self._mission = self.task.mission() if self.settings.autostart else None
        self._view = self.task.view()
        self._commands = self.create_publisher(msg.Command, "command", QUEUE)
        self._markers = MarkerTopic(self, "plan")
        self._goals = GoalServer(self, self._follow)
        self.listen(msg.Calibration, "calibration", self._on_calibration, LATCHED)
        self.listen(msg.State, "state", self._on_state)

    def _on_calibration(self, message: msg.Calibration) -> None:
        self._predictor = convert.calibrated(message, self.task.system)
        self._follow(self._mission)
        self.get_logger().info("Ready")

    def _follow(self, mission: Mission | None) -> None:
        self._mission, self._pilot = mission, None
        if mission and self._predictor:
            self._pilot = Pilot(self._predictor, mission, self.settings)

    def _on_state(self, message: msg.State) -> None:
        began, now = time.perf_counter(), convert.observation(message, self.task.spec)
        safe = self._command(now, began) if now.outcome == Outcome.RUNNING else True
        self._goals.observe(now, safe)

    def _command(self, now: Observation, began: float) -> bool:
        if self._pilot is None:
            return False
        plan = self._pilot.plan(now)
        command = convert.command_message(self.header(), now, plan)
        command.work_ms = 1e3 * (time.perf_counter() - began)
        self._commands.publish(command)
        self._markers.show(lambda: [self._view.path("plan", plan.path, PLAN)])
        if not plan.safe:
            self.get_logger().warning(
                "No safe plan; taking the safe action", throttle_duration_sec=1
            )
        return plan.safe
