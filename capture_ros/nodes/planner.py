"""The `planner` node."""

import gc
import time
from typing import Any

from capture_ros import msg
from capture_ros.arrays import Array
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.following import CalibrationFollower
from capture_ros.nodes.goals import GoalServer
from capture_ros.nodes.listening import QUEUE
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.planning import Planner
from capture_ros.regions import RegionPredictor
from capture_ros.runtime import MpcController
from capture_ros.runtime.settings import PlannerNodeSettings
from capture_ros.tasks import Mission, Outcome
from capture_ros.viz.colours import PLAN


class PlannerNode(StackNode[PlannerNodeSettings]):
    """Answers each state with a command, once it has a calibration that suits it, and a goal."""

    exclusive_topics = ("command",)

    def __init__(self, **options: Any) -> None:
        super().__init__("planner", **options)
        self._predictor: RegionPredictor | None = None
        self._controller: MpcController | None = None
        self._mission = self.task.mission() if self.settings.autostart else None
        self._is_safe = False
        self._estimate: Array | None = None
        self._view = self.task.view()
        self._commands = self.create_publisher(msg.Command, "command", QUEUE)
        self._markers = MarkerTopic(self, "plan")
        self._goals = GoalServer(self, self._follow)
        self.certification.caveats.append(
            lambda: "" if self._goals.is_own_goal else "its goal is not the task's own"
        )
        CalibrationFollower(self, self._use, widened=True)
        # Only the newest state is worth a plan, but a goal may end in any of them.
        self.listen(msg.State, "state", self._on_state, 1)
        self.listen(msg.State, "state", self._on_every_state)

    def _use(self, predictor: RegionPredictor) -> None:
        self._predictor = predictor
        self._follow(self._mission)

    def _follow(self, mission: Mission | None) -> None:
        """If the planner refuses the mission or the calibration, nothing more is commanded."""
        self._mission = mission
        controller = self._controller
        self._controller = None
        if not (mission and self._predictor):
            return
        planner = Planner(self._predictor, mission.problem, self.settings, self.settings.method)
        if controller:
            controller.planner = planner
        else:
            controller = MpcController(planner, self.settings.seed)
            gc.freeze()  # loading the kernels left many objects, and a scan would stall a step
        self._controller = controller

    def _on_every_state(self, message: msg.State) -> None:
        spec = self.task.spec
        now = convert.observation(message, spec)
        if spec.sensor:  # its noise may put the robot in a wall, where no goal can hold it
            state = spec.padded(now.state) if self._estimate is None else self._estimate
            now = now._replace(state=state)
        self._goals.observe(now, self._is_safe)
        self.heard_plant(message.header)

    def _on_state(self, message: msg.State) -> None:
        began = time.perf_counter()
        now = convert.observation(message, self.task.spec)
        if self._controller is None or now.outcome != Outcome.RUNNING:
            return
        plan = self._controller.plan(now)
        self._is_safe = plan.safe
        self._estimate = plan.path[0]
        command = convert.command_message(self.header(), message, plan)
        command.calibration = self.calibration
        command.work_ms = self.finish_step(began)
        self._commands.publish(command)
        self._markers.show(lambda: [self._view.path("plan", plan.path, PLAN)])
        if plan.blocked:
            self.get_logger().warning(
                "No safe plan; taking the safe action", throttle_duration_sec=1
            )
