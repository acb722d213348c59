"""The planner's `reach_goal` action."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup, ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from capture_ros.action import ReachGoal
from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.goal_tool import GoalTool
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.waiting import Waiter
from capture_ros.runtime import Observation
from capture_ros.tasks import Mission, Outcome

_CANCEL_CHECK = 0.1  # seconds


class GoalAction:
    """The action's server for a `node`, which has at most one goal at a time.

    Args:
        node: The planner.
        begin: Takes each request, and must `end` the last goal. If it raises, the request fails.
        cancel: Is called when the goal is to be cancelled, and must `end` it.

    Attributes:
        handle: That of the goal in progress, or None.
    """

    def __init__(
        self,
        node: Node,
        begin: Callable[[Any], Awaitable[None]],
        cancel: Callable[[], Awaitable[None]],
    ) -> None:
        self._node = node
        self._begin = begin
        self._cancel = cancel
        self.handle: Any = None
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

    async def _execute(self, handle: Any) -> ReachGoal.Result:
        try:
            await self._begin(handle.request)
        except Exception as error:  # a task's own mission may raise anything
            result = ReachGoal.Result(ok=False, message=str(error))
        else:
            self.handle = handle
            self._ending = Future(executor=self._node.executor)
            result = await self._ending
        if result.ok:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result

    async def _check_cancel(self) -> None:
        if self.handle and self.handle.is_cancel_requested:
            await self._cancel()

    def feedback(self, remaining: float, safe: bool) -> None:
        """Tell any goal's client the metres `remaining`, and whether the last plan was `safe`."""
        if self.handle:
            self.handle.publish_feedback(ReachGoal.Feedback(remaining=float(remaining), safe=safe))

    def end(self, ok: bool, message: str) -> None:
        """Give any goal its result: whether it is `ok`, and a `message`."""
        if self.handle:
            self._ending.set_result(ReachGoal.Result(ok=ok, message=message))
            self.handle = None


class GoalServer:
    """Goals as missions. A new goal replaces the last, and a cancel holds position.

    Args:
        node: The planner.
        follow: Takes each new mission, or None for no command at all.

    Attributes:
        is_own_goal: Whether the goal in force is the task's own.
    """

    def __init__(self, node: StackNode[Any], follow: Callable[[Mission | None], None]) -> None:
        self.is_own_goal = True
        self._task = node.task
        self._follow = follow
        self._waiter = Waiter(node)
        self._mission: Mission | None = None
        self._now: Observation | None = None
        self._action = GoalAction(node, self._begin, self._cancel)
        self._tool = GoalTool(node, self._on_click)

    def observe(self, now: Observation, safe: bool) -> None:
        """Send feedback from `now`, with whether the plan is `safe`. End a goal that is over."""
        self._now = now
        if not (self._action.handle and self._mission):
            return
        self._action.feedback(self._mission.remaining(now.state), safe)
        # Through a late sensor, the plant may tell of success before the estimate has arrived.
        if self._mission.arrived(now.state) or (
            self.is_own_goal and now.outcome == Outcome.SUCCESS
        ):
            self._action.end(True, "arrived")
        elif now.outcome != Outcome.RUNNING:
            self._action.end(False, f"the episode ended: {now.outcome.value}")

    async def _begin(self, request: Any) -> None:
        names = self._task.spec.configuration
        target = checked(request.goal, names, "goal") if request.goal else None
        await self._head_for(target)
        self._tool.show(target)

    async def _on_click(self, place: Array) -> Array:
        names = self._task.spec.configuration
        if len(names) != 2:
            raise InputError(f"a click gives x and y, and a goal is {', '.join(names)}")
        await self._head_for(place)
        return place

    async def _head_for(self, target: Array | None) -> None:
        # Finding a route takes several periods, in which the planner must go on.
        self._mission = await self._waiter.in_thread(self._task.mission, target)
        self._action.end(False, "replaced by a new goal")
        self.is_own_goal = target is None
        self._follow(self._mission)

    async def _cancel(self) -> None:
        task = self._task
        handle = self._action.handle
        hold = None
        if self._now:
            with suppress(InputError):  # with no mission, the plant takes its safe action
                hold = await self._waiter.in_thread(task.mission, self._now.state[task.system.axes])
        if self._action.handle is handle:
            self._action.end(False, "cancelled")
            self.is_own_goal = False
            self._follow(hold)
            self._tool.show(None)
