"""The `planner` node."""

import time
from typing import Any

from capture_ros import msg
from capture_ros.demo.settings import PilotSettings
from capture_ros.demo.steps import Pilot
from capture_ros.nodes import convert
from capture_ros.nodes.base import QUEUE, StackNode
from capture_ros.nodes.following import CalibrationFollower
from capture_ros.nodes.goals import GoalServer
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.regions import RegionPredictor
from capture_ros.tasks import Mission, Outcome
from capture_ros.viz.colours import PLAN


class PlannerNode(StackNode[PilotSettings]):
    """Answers each state with a command, once it has a calibration and a goal."""

    exclusive_topics = ("command",)

    def __init__(self, **options: Any) -> None:
        super().__init__("planner", **options)
        self._predictor: RegionPredictor | None = None
        self._pilot: Pilot | None = None
        self._mission = self.task.mission() if self.settings.autostart else None
        self._safe = False
        self._view = self.task.view()
        self._commands = self.create_publisher(msg.Command, "command", QUEUE)
        self._markers = MarkerTopic(self, "plan")
        self._goals = GoalServer(self, self._follow)
        CalibrationFollower(self, self._use, widened=True)
        # Only the newest state is worth a plan, but a goal may end in any of them.
        self.listen(msg.State, "state", self._on_state, 1)
        self.listen(msg.State, "state", self._on_every_state)

    def _use(self, predictor: RegionPredictor) -> None:
        self._predictor = predictor
        self._follow(self._mission)

    def _follow(self, mission: Mission | None) -> None:
        self._mission = mission
        if not (mission and self._predictor):
            self._pilot = None
        elif self._pilot:
            self._pilot.use(self._predictor, mission)
        else:
            self._pilot = Pilot(self._predictor, mission, self.settings)

    def _on_every_state(self, message: msg.State) -> None:
        self._goals.observe(convert.observation(message, self.task.spec), self._safe)
        self.health.heard()

    def _on_state(self, message: msg.State) -> None:
        began, now = time.perf_counter(), convert.observation(message, self.task.spec)
        if self._pilot is None or now.outcome != Outcome.RUNNING:
            return
        plan = self._pilot.plan(now)
        self._safe = plan.safe
        command = convert.command_message(self.header(), now, plan)
        command.calibration, command.work_ms = self.calibration, self.finish_step(began)
        self._commands.publish(command)
        self._markers.show(lambda: [self._view.path("plan", plan.path, PLAN)])
        if plan.blocked:
            self.get_logger().warning(
                "No safe plan; taking the safe action", throttle_duration_sec=1
            )
