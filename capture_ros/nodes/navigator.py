"""The `navigator` node."""

import time
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.bands import Band, Verdict
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.callers import Caller
from capture_ros.nodes.goal_tool import Detour
from capture_ros.nodes.listening import QUEUE
from capture_ros.runtime.guard import Guard
from capture_ros.runtime.settings import NavigatorSettings
from capture_ros.tasks import Outcome
from capture_ros.world import World


class NavigatorNode(StackNode[NavigatorSettings]):
    """Flies the mission. It asks the two servers about each setpoint, and holds without them."""

    exclusive_topics = ("command",)

    def __init__(self, **options: Any) -> None:
        super().__init__("navigator", **options)
        self._guard = Guard(self.task.black_box, self._verify, self._check, self.settings)
        self._verifier = Caller(self, srv.QueryRoa, "roa_verifier/query", self.settings.timeout)
        self._checker = Caller(
            self, srv.CheckTrajectory, "trajectory_checker/check", self.settings.timeout
        )
        self._commands = self.create_publisher(msg.Command, "command", QUEUE)
        self._setpoints = self.create_publisher(msg.Setpoint, "setpoint", QUEUE)
        self._accepted_band: msg.IntervalBand | None = None
        # A group of its own, so that replies arrive while this callback waits for them.
        group = MutuallyExclusiveCallbackGroup()
        self.listen(msg.State, "state", self._on_state, 1, callback_group=group)
        self._detour = Detour(self)
        self.ready()

    async def _verify(self, error: Array) -> bool:
        reply = await self._verifier(states=convert.floats(error))
        if reply.labels != ["succ"]:
            return False
        self._accepted_band = self._checked_band
        return True

    async def _check(self, state: Array, setpoint: Array, world: World) -> Band | None:
        reply = await self._checker(
            state=convert.floats(state),
            setpoint=convert.floats(setpoint),
            obstacles=convert.obstacle_messages(world),
        )
        self._checked_band = reply.band
        return convert.band(reply.band) if reply.verdict == Verdict.SAFE else None

    async def _on_state(self, message: msg.State) -> None:
        began = time.perf_counter()
        now = convert.observation(message, self.task.spec)
        self.heard_plant(message.header)
        if now.outcome != Outcome.RUNNING:
            return
        choice = await self._guard.choose(self._detour.applied_to(now))
        step = {"header": self.header(), "episode": message.episode, "step": message.step}
        setpoint = convert.floats(choice.setpoint)
        work_ms = self.finish_step(began)
        band = [self._accepted_band] if self._accepted_band and choice.band else []
        command = msg.Command(**step, action=setpoint, safe=bool(band) and not choice.age)
        command.calibration = band[0].calibration if band else ""
        self._commands.publish(command)
        self._setpoints.publish(
            msg.Setpoint(**step, setpoint=setpoint, band=band, age=choice.age, work_ms=work_ms)
        )
