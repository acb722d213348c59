"""Choosing a setpoint that the verifier and the checker both accept."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands import Band, Obstacle
from capture_ros.demo.simulation import Observation
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals

Verify = Callable[[Array], Awaitable[bool]]
"""Whether the verifier says Succ from a state (d,) that is relative to the setpoint."""
CheckSafe = Callable[[Array, Array, Sequence[Obstacle]], Awaitable[Band | None]]
"""The band from a state to a setpoint, if the checker says Safe."""

_STRIDES = (3.2, 1.6, 0.8, 0.4, 0.2, 0.1, 0.0)  # metres by which to move the setpoint on


class Choice(NamedTuple):
    """A `setpoint`, and the `band` under which it was last accepted, `age` steps ago."""

    setpoint: Array
    band: Band | None = None
    age: int = 0
    milliseconds: float = 0.0


class Guard:
    """Moves the setpoint towards the next waypoint as far as both allow, or else holds it.

    Unless `guarded`, it takes the waypoint itself, and asks nobody.
    """

    def __init__(self, spec: Signals, verify: Verify, check: CheckSafe, guarded: bool) -> None:
        self._axes, self._verify, self._check = spec.axes(spec.setpoint), verify, check
        self._guarded = guarded
        self._last: tuple[Observation, Choice] | None = None

    async def choose(self, now: Observation) -> Choice:
        """The choice for this step. A repeated observation gets the same one again."""
        if now.percept is None or not len(now.percept.waypoints):
            raise InputError("the state comes with no waypoint")
        state, waypoints, obstacles = now.percept
        if not self._guarded:
            return Choice(waypoints[0])
        choice = Choice(now.applied)
        if self._last and self._last[0].episode == now.episode:
            before, last = self._last
            if now.repeats(before):
                return last
            if now.step > before.step and np.array_equal(last.setpoint, choice.setpoint):
                choice = last._replace(age=last.age + now.step - before.step)
        ahead = waypoints[0] - choice.setpoint
        distance = float(np.linalg.norm(ahead))
        for stride in (distance, *(stride for stride in _STRIDES if stride < distance)):
            setpoint, error = choice.setpoint + ahead * stride / max(distance, 1e-12), state.copy()
            error[self._axes] -= setpoint
            band = await self._check(state, setpoint, obstacles)
            if band and await self._verify(error):
                choice = Choice(setpoint, band)
                break
        self._last = now, choice
        return choice
