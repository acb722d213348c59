"""The control loop."""

from collections.abc import Callable
from contextlib import nullcontext

from numpy.typing import ArrayLike

from capture_ros.runtime.observation import Observation
from capture_ros.runtime.robot import Robot
from capture_ros.runtime.watchdog import Watchdog
from capture_ros.tasks.plant import Outcome


def run_episode(
    robot: Robot,
    controller: Callable[[Observation], ArrayLike],
    watch: Callable[[Observation], object] = lambda now: None,
    stopped: Callable[[], bool] = lambda: False,
) -> Outcome:
    """Control a robot, behind a watchdog, until its episode ends.

    The robot is stopped in any period with no fresh observation or action, and if the loop is
    left early, by `stopped` or by an exception.

    Args:
        robot: A simulator or a real robot.
        controller: From an observation to an action (m,), or to a plan (T, m).
        watch: Is shown the observation that each period leads to.
        stopped: Is asked before each period whether to leave. A real robot's episode has no
            other end.

    Returns:
        How the episode ended; RUNNING if it was stopped.

    Raises:
        InputError: The controller's action is not finite, or has another shape.
    """
    watchdog = Watchdog(robot)
    outcome = Outcome.RUNNING
    try:
        with watchdog.in_background() if robot.is_free_running else nullcontext():
            now = robot.observe()
            outcome = now.outcome if now else outcome
            while outcome == Outcome.RUNNING and not stopped():
                if now:
                    watchdog.offer(now, controller(now))
                watchdog.act()
                robot.wait()
                now = robot.observe()
                if now:
                    outcome = now.outcome
                    watch(now)
    finally:
        if outcome == Outcome.RUNNING:
            robot.stop()
    return outcome
