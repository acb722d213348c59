"""The planner's `reach_goal` action."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup, ReentrantCallbackGroup
from rclpy.task import Future

from capture_ros.action import ReachGoal
from capture_ros.arrays import checked
from capture_ros.errors import InputError
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.waiting import Waiter
from capture_ros.runtime import Observation
from capture_ros.tasks import Mission, Outcome

_CANCEL_CHECK = 0.1  # seconds


class _Active(NamedTuple):
    handle: Any
    mission: Mission
    ending: Future


class GoalServer:
    """The action's server. A new goal replaces the last, and a cancel holds position.

    Args:
        node: The planner.
        follow: Takes each new mission, or None for no command at all.
    """

    def __init__(self, node: StackNode[Any], follow: Callable[[Mission | None], None]) -> None:
        self._node = node
        self._follow = follow
        self._waiter = Waiter(node)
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
        group = MutuallyExclusiveCallbackGroup()
        node.create_timer(_CANCEL_CHECK, self._check_cancel, group, STEADY)

    def observe(self, now: Observation, safe: bool) -> None:
        """Send feedback from `now`, with whether the plan is `safe`. End a goal that is over."""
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
        task = self._node.task
        goal = handle.request.goal
        try:
            target = checked(goal, task.spec.configuration, "goal") if goal else None
            # Finding a route takes several periods, in which the planner must go on.
            mission = await self._waiter.in_thread(task.mission, target)
            self._end(False, "replaced by a new goal")
            self._follow(mission)
        except Exception as error:  # a task's own mission may raise anything
            result = ReachGoal.Result(ok=False, message=str(error))
        else:
            ending = Future(executor=self._node.executor)
            self._active = _Active(handle, mission, ending)
            result = await ending
        if result.ok:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result

    async def _check_cancel(self) -> None:
        active = self._active
        if active is None or not active.handle.is_cancel_requested:
            return
        task = self._node.task
        hold = None
        if self._now:
            with suppress(InputError):  # with no mission, the plant takes its safe action
                hold = await self._waiter.in_thread(task.mission, self._now.state[task.system.axes])
        if self._active is active:
            self._end(False, "cancelled")
            self._follow(hold)

    def _end(self, ok: bool, message: str) -> None:
        if self._active:
            self._active.ending.set_result(ReachGoal.Result(ok=ok, message=message))
            self._active = None
