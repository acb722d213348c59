"""Stopping a robot whose controller is late, or has gone."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.robot import STALE_PERIODS, Robot

_OLDEST_PLAN = 1  # periods for which the last plan stands in for a late one


class Watchdog:
    """Stands between a controller and a `robot`, and passes on only actions that are fresh.

    The last plan stands in for one late command. From the second, the robot is stopped.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._plan: tuple[Observation, Array] | None = None
        self._last_acted = time.monotonic()
        self._is_overdue = False

    @property
    def age(self) -> int | None:
        """Periods since the observation that the plan answers; None with no plan for this run."""
        return self._age_of(self._plan[0]) if self._plan else None

    def offer(self, answered: Observation, actions: ArrayLike) -> bool:
        """Take a plan, unless it is stale, or older than the one in force.

        Args:
            answered: The observation that the plan was made from.
            actions: One action (m,), or one for each period from then on (T, m).

        Returns:
            Whether it was taken.

        Raises:
            InputError: The actions are not finite, or have another shape.
        """
        plan = np.atleast_2d(checked(actions, self._robot.spec.action, "the controller's action"))
        if plan.ndim > 2 or not len(plan):
            raise InputError(f"the controller's actions are {plan.shape}; give (m,) or (T, m)")
        age = self._age_of(answered)
        age_in_force = self.age
        if age is None or not 0 <= age <= _OLDEST_PLAN:
            return False
        if age_in_force is not None and 0 <= age_in_force < age:
            return False
        self._plan = answered, plan
        return True

    def act(self) -> bool:
        """Command this period's action, and return True; or stop the robot. Call once a period."""
        self._last_acted = time.monotonic()
        if self._is_overdue:  # the plan is from before the robot was stopped
            self._plan = None
            self._is_overdue = False
        age = self.age
        if self._plan and age in range(min(_OLDEST_PLAN + 1, len(self._plan[1]))):
            self._robot.command(self._plan[1][age])
            return True
        self._robot.stop()
        return False

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Meanwhile, a thread stops the robot whenever `act` has not been called for three periods.

        It cannot run during compiled code that holds Python's global lock.
        """
        period = self._robot.spec.period
        done = threading.Event()

        def stop_if_overdue() -> None:
            while not done.wait(period / 2):
                idle = (time.monotonic() - self._last_acted) * self._robot.clock_speed
                if idle > STALE_PERIODS * period:
                    self._is_overdue = True
                    self._robot.stop()

        thread = threading.Thread(target=stop_if_overdue, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _age_of(self, answered: Observation) -> int | None:
        now = self._robot.observe()
        return now.periods_since(answered, self._robot.spec.period) if now else None
