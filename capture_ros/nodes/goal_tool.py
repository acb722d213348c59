"""Goals from RViz's 2D Goal Pose tool, for a robot whose planner has no tf."""

from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.files.fields import frame_name
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import ERROR, OK, Status
from capture_ros.nodes.markers import AnswerTopic
from capture_ros.runtime import Observation
from capture_ros.viz.colours import ASKED
from capture_ros.viz.shapes import Shape

_SIZE = 10  # of a goal's ball, in strokes


class GoalTool:
    """Follows `goal_pose` for a `node`, and draws the goal or says why it was refused.

    `head_for` takes a click's x and y (2,), and gives the goal that it made of them. It raises
    InputError to refuse them.
    """

    def __init__(self, node: StackNode[Any], head_for: Callable[[Array], Awaitable[Array]]) -> None:
        self._node = node
        self._head_for = head_for
        self._goal: Array | None = None
        self._topic = AnswerTopic(node, "goal")
        # A group of its own, so that the node goes on while `head_for` waits.
        group = MutuallyExclusiveCallbackGroup()
        node.listen(PoseStamped, "goal_pose", self._on_pose, 1, callback_group=group)

    async def _on_pose(self, message: PoseStamped) -> None:
        frame, own = frame_name(message.header.frame_id), self._node.frame
        position = message.pose.position
        try:
            if frame not in ("", frame_name(own)):
                raise InputError(f"it is in the frame '{frame}'; give it in '{own}'")
            place = checked([position.x, position.y], ("x", "y"), "goal")
            self.show(await self._head_for(place))
        except InputError as error:
            refusal = Status(ERROR, f"Goal refused: {error}")
            self._topic.show(lambda: (self._shapes(), refusal))
            raise

    def show(self, goal: Array | None) -> None:
        """Draw the `goal` that is now in force; None for the task's own."""
        self._goal = goal
        words = "" if goal is None else f"Goal: {', '.join(f'{value:.3g}' for value in goal)}"
        self._topic.show(lambda: (self._shapes(), Status(OK, words)))

    def _shapes(self) -> list[Shape]:
        if self._goal is None:
            return []
        view = self._node.task.view()
        return [Shape("goal", "balls", view.embed(self._goal[None]), ASKED, _SIZE * view.stroke)]


class Detour:
    """A clicked goal, which a flying `node` takes in place of its waypoints for one episode.

    The click gives the setpoint's first two values, and the rest stay as they are.
    """

    def __init__(self, node: StackNode[Any]) -> None:
        self._now: Observation | None = None
        self._goal: Array | None = None
        self._tool = GoalTool(node, self._head_for)
        node.certification.caveats.append(
            lambda: "" if self._goal is None else "its goal is not the task's own"
        )

    async def _head_for(self, place: Array) -> Array:
        if self._now is None or len(self._now.applied) < 2:
            raise InputError("no state has come with a setpoint for x and y")
        self._goal = np.append(place, self._now.applied[2:])
        return self._goal

    def applied_to(self, now: Observation) -> Observation:
        """`now`, with any goal as its only waypoint."""
        if self._goal is not None and self._now and now.run != self._now.run:
            self._goal = None
            self._tool.show(None)
        self._now = now
        return now if self._goal is None else now._replace(waypoints=self._goal[None])
