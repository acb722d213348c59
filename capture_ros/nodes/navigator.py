"""The `navigator` node."""

import time
from collections.abc import Sequence
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.bands import Band, Obstacle, Verdict
from capture_ros.demo.guard import Guard
from capture_ros.demo.settings import NavigatorSettings
from capture_ros.errors import InputError
from capture_ros.nodes import convert
from capture_ros.nodes.base import QUEUE, StackNode
from capture_ros.nodes.callers import Caller
from capture_ros.tasks import Outcome


class NavigatorNode(StackNode[NavigatorSettings]):
    """Flies the mission. It asks the two servers about each setpoint, and holds without them."""

    def __init__(self, **options: Any) -> None:
        super().__init__("navigator", **options)
        self._guarded = self.settings.method == "guarded"
        self._guard = Guard(self.task.spec, self._verify, self._check, self._guarded)
        self._verifier = Caller(self, srv.QueryRoa, "roa_verifier/query", self.settings.timeout)
        self._checker = Caller(
            self, srv.CheckTrajectory, "trajectory_checker/check", self.settings.timeout
        )
        self._commands = self.create_publisher(msg.Command, "command", QUEUE)
        self._setpoints = self.create_publisher(msg.Setpoint, "setpoint", QUEUE)
        self._band: msg.IntervalBand | None = None
        # A group of its own, so that replies arrive while this callback waits for them.
        group = MutuallyExclusiveCallbackGroup()
        self.create_subscription(msg.State, "state", self._on_state, 1, callback_group=group)
        self.get_logger().info("Ready")

    async def _verify(self, error: Array) -> bool:
        reply = await self._verifier(states=convert.floats(error))
        if reply.labels != ["succ"]:
            return False
        self._band = self._offered
        return True

    async def _check(
        self, state: Array, setpoint: Array, obstacles: Sequence[Obstacle]
    ) -> Band | None:
        reply = await self._checker(
            state=convert.floats(state),
            setpoint=convert.floats(setpoint),
            obstacles=convert.obstacle_messages(tuple(obstacles)),
        )
        self._offered = reply.band
        return convert.band(reply.band) if reply.verdict == Verdict.SAFE else None

    async def _on_state(self, message: msg.State) -> None:
        began = time.perf_counter()
        try:
            now = convert.observation(message, self.task.spec)
            if now.outcome != Outcome.RUNNING:
                return
            choice = await self._guard.choose(now)
        except InputError as error:
            self.get_logger().warning(f"Holding: {error}", throttle_duration_sec=2)
            return
        step = {"header": self.header(), "episode": now.episode, "step": now.step}
        setpoint, work_ms = convert.floats(choice.setpoint), 1e3 * (time.perf_counter() - began)
        self._commands.publish(
            msg.Command(**step, action=setpoint, safe=bool(choice.band) and not choice.age)
        )
        band = [self._band] if choice.band else []
        self._setpoints.publish(
            msg.Setpoint(**step, setpoint=setpoint, band=band, age=choice.age, work_ms=work_ms)
        )
