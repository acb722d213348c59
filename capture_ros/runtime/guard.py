"""The guard, a reference governor: it takes setpoints that the verifier and the checker accept."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands import Band
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals
from capture_ros.runtime.observation import Observation
from capture_ros.trajectories.setpoints import relative
from capture_ros.world import World

Verify = Callable[[Array], Awaitable[bool]]
"""Whether the verifier says Succ from a state (d,) that is relative to the setpoint."""
CheckSafe = Callable[[Array, Array, World], Awaitable[Band | None]]
"""The band from a state (d,) to a setpoint (s,), if the checker says Safe in that world."""

_STRIDES = (3.2, 1.6, 0.8, 0.4, 0.2, 0.1, 0.0)  # metres by which to move the setpoint on


class SetpointChoice(NamedTuple):
    """What the guard made of one observation.

    Attributes:
        setpoint: The setpoint (s,) to command, in the state's frame.
        band: The band under which it was last accepted, if it ever was.
        age: Periods since then.
        milliseconds: How long the control step took.
    """

    setpoint: Array
    band: Band | None = None
    age: int = 0
    milliseconds: float = 0.0


class Guard:
    """Moves the setpoint towards the next waypoint as far as both allow, or else holds it.

    Args:
        spec: The robot's names and period. Its actions are its setpoint.
        verify: Asks the verifier.
        check: Asks the checker.
        guarded: If false, it takes the waypoint itself, and asks nobody.
    """

    def __init__(self, spec: Signals, verify: Verify, check: CheckSafe, guarded: bool) -> None:
        self._spec = spec
        self._verify = verify
        self._check = check
        self._guarded = guarded
        self._last: tuple[Observation, SetpointChoice] | None = None

    async def choose(self, now: Observation) -> SetpointChoice:
        """The choice at `now`. A repeat, in the same world, gets the same one again.

        Raises:
            InputError: The observation has no waypoint.
        """
        if not len(now.waypoints):
            raise InputError("the state comes with no waypoint")
        if not self._guarded:
            return SetpointChoice(now.waypoints[0])
        if self._last and now.repeats(self._last[0]) and now.world is self._last[0].world:
            return self._last[1]
        choice = self._held(now)
        ahead = now.waypoints[0] - choice.setpoint
        distance = float(np.linalg.norm(ahead))
        shorter_strides = (stride for stride in _STRIDES if stride < distance)
        for stride in (distance, *shorter_strides):
            setpoint = choice.setpoint + ahead * stride / max(distance, 1e-12)
            band = await self._check(now.state, setpoint, now.world)
            if band and await self._verify(relative(self._spec, now.state, setpoint)):
                choice = SetpointChoice(setpoint, band)
                break
        self._last = now, choice
        return choice

    def _held(self, now: Observation) -> SetpointChoice:
        """The setpoint in force, with its band if it is the one that was last chosen."""
        if self._last:
            earlier, choice = self._last
            periods = now.periods_since(earlier, self._spec.period) or 0
            if periods > 0 and np.array_equal(choice.setpoint, now.applied):
                return choice._replace(age=choice.age + periods)
        return SetpointChoice(now.applied)
