"""The planner's `reach_goal` action."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup, ReentrantCallbackGroup
from rclpy.task import Future

from capture_ros.action import ReachGoal
from capture_ros.arrays import checked
from capture_ros.demo.simulation import Observation
from capture_ros.errors import InputError
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.waiting import Waiter
from capture_ros.tasks import Mission, Outcome

_CANCEL_CHECK = 0.1  # seconds


class _Active(NamedTuple):
    handle: Any
    mission: Mission
    ending: Future


class GoalServer:
    """Tells `follow` the mission. A new goal replaces the last, and a cancel holds position."""

    def __init__(self, node: StackNode[Any], follow: Callable[[Mission | None], None]) -> None:
        self._node, self._follow, self._waiter = node, follow, Waiter(node)
        self._active: _Active | None = None
        self._now: Observation | None = None
        self._server = ActionServer(
            node,
            ReachGoal,
            "~/reach_goal",
            self._execute,
            cancel_callback=lambda handle: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),  # `_execute` waits while other callbacks run
        )
        own = MutuallyExclusiveCallbackGroup()
        node.create_timer(_CANCEL_CHECK, self._check_cancel, own, STEADY)

    def observe(self, now: Observation, safe: bool) -> None:
        """Send feedback, and end the goal if this state does."""
        self._now = now
        if self._active is None:
            return
        handle, mission, _ = self._active
        handle.publish_feedback(
            ReachGoal.Feedback(remaining=mission.remaining(now.state), safe=safe)
        )
        if mission.arrived(now.state):
            self._end(True, "arrived")
        elif now.outcome != Outcome.RUNNING:
            self._end(False, f"the episode ended: {now.outcome.value}")

    async def _execute(self, handle: Any) -> ReachGoal.Result:
        task, goal = self._node.task, handle.request.goal
        try:
            target = checked(goal, task.spec.configuration, "goal") if goal else None
            # Finding a route takes several periods, in which the planner must go on.
            mission = await self._waiter.in_thread(task.mission, target)
        except Exception as error:  # a task's own mission may raise anything
            ok, message = False, str(error)
        else:
            self._end(False, "replaced by a new goal")
            self._active = _Active(handle, mission, ending := Future(executor=self._node.executor))
            self._follow(mission)
            ok, message = await ending
        finish = handle.canceled if handle.is_cancel_requested else handle.abort
        (handle.succeed if ok else finish)()
        return ReachGoal.Result(ok=ok, message=message)

    async def _check_cancel(self) -> None:
        if (active := self._active) is None or not active.handle.is_cancel_requested:
            return
        task, hold = self._node.task, None
        if self._now:
            with suppress(InputError):  # with no mission, the plant takes its safe action
                hold = await self._waiter.in_thread(task.mission, self._now.state[task.system.axes])
        if self._active is active:
            self._follow(hold)
            self._end(False, "cancelled")

    def _end(self, ok: bool, message: str) -> None:
        if self._active:
            self._active.ending.set_result((ok, message))
            self._active = None
