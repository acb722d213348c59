"""The guard, a reference governor: it takes setpoints that the verifier and the checker accept."""

from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands import Band
from capture_ros.errors import InputError
from capture_ros.runtime.guarding.leg import Leg
from capture_ros.runtime.guarding.scout import Scout
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.settings import NavigatorSettings
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.setpoints import relative
from capture_ros.world import World

Verify = Callable[[Array], Awaitable[bool]]
"""Whether the verifier says Succ from a state (d,) that is relative to the setpoint."""
CheckSafe = Callable[[Array, Array, World], Awaitable[Band | None]]
"""The band from a state (d,) to a setpoint (s,), if the checker says Safe in that world."""

_STRIDES = (3.2, 1.6, 0.8, 0.4, 0.2, 0.1, 0.0)  # metres by which to move the setpoint on
_WIDEST = 0.5  # of the tolerance: the greatest half-width of a tube that is taken
_WIDEST_AT_LEAST = 1.5  # times that of the first, so that a small tolerance stops no robot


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


_Earlier = tuple[Observation, SetpointChoice] | None


class Guard:
    """Moves the setpoint along the route as far as both allow, or else holds it.

    Args:
        black_box: The closed loop and its constraints. Its actions are its setpoint.
        verify: Asks the verifier.
        check: Asks the checker.
        settings: The navigator's. If `method` is unguarded, it takes the waypoint itself, and asks
            nobody. With a `tolerance`, it may aim past a waypoint, and turn before it gets there.

    Raises:
        InputError: There is a tolerance, and the setpoint has an angle.
    """

    def __init__(
        self, black_box: BlackBox, verify: Verify, check: CheckSafe, settings: NavigatorSettings
    ) -> None:
        self._spec = black_box.spec
        self._verify = verify
        self._check = check
        self._guarded = settings.method == "guarded"
        self._tolerance = settings.tolerance
        cuts_corners = self._guarded and self._tolerance
        self._scout = Scout(black_box, self._tolerance) if cuts_corners else None
        self._last: _Earlier = None
        self._in_force: _Earlier = None
        self._leg: Leg | None = None
        self._response: Array | None = None
        self._widest = np.inf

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
        choice = self._held(now, self._last)
        for setpoint in await self._candidates(now, choice):
            band = await self._check(now.state, setpoint, now.world)
            error = relative(self._spec, now.state, setpoint)
            if band and self._is_narrow(band) and await self._verify(error):
                choice = SetpointChoice(setpoint, band)
                break
        self._last = now, choice
        return choice

    async def _candidates(self, now: Observation, held: SetpointChoice) -> Iterator[Array]:
        """The setpoints to ask about, best first. Without a band to predict from, it strides."""
        strides = _strides(held.setpoint, now.waypoints[0])
        if not self._scout:
            return strides
        if self._last and self._last[0].run != now.run:
            self._leg = self._response = None
        leg = self._leg = self._leg_at(now)
        if self._response is None:
            self._response = await self._probe(now)
        if not held.band:  # the last command came too late, so the one before may be in force
            held = self._held(now, self._in_force)
        band = held.band or await self._check(now.state, held.setpoint, now.world)
        self._in_force = now, held._replace(band=band)
        if self._response is None or not band:
            return strides
        if len(band.times) != len(self._response):  # the checker now serves other bands
            self._response = None
            return strides
        position = now.state[self._spec.setpoint_axes]
        leg.note(position, held.setpoint, self._tolerance, len(band.times))
        if leg.is_plain:
            return strides
        return self._scout.proposals(now, leg.start, band, held.age, self._response)

    def _leg_at(self, now: Observation) -> Leg:
        """A new leg begins at the last waypoint; or at the robot, if that was not reached."""
        start = now.state[self._spec.setpoint_axes]
        if self._leg:
            if np.array_equal(self._leg.waypoint, now.waypoints[0]):
                return self._leg
            if np.linalg.norm(start - self._leg.waypoint) < 2 * self._tolerance:
                start = self._leg.waypoint
        return Leg(start, now.waypoints[0])

    async def _probe(self, now: Observation) -> Array | None:
        """A band's change (T, d, s) for a unit move of the setpoint, if small moves are safe."""
        if not (held := await self._check(now.state, now.applied, now.world)):
            return None
        self._widest = max(_WIDEST * self._tolerance, _WIDEST_AT_LEAST * self._width(held))
        columns = []
        for unit in np.eye(len(now.applied)):
            for step in (self._tolerance, -self._tolerance):
                if moved := await self._check(now.state, now.applied + step * unit, now.world):
                    columns.append((moved.mean - held.mean) / step)
                    break
            else:
                return None
        return np.stack(columns, axis=-1)

    def _is_narrow(self, band: Band) -> bool:
        """A search finds where the bands are least sure, and it is there that they miss."""
        return not self._scout or self._width(band) <= self._widest

    def _width(self, band: Band) -> float:
        return float(band.tube[:, self._spec.setpoint_axes].max())

    def _held(self, now: Observation, before: _Earlier) -> SetpointChoice:
        """The setpoint in force, with its band if it is the one from `before`."""
        if before:
            earlier, choice = before
            periods = now.periods_since(earlier, self._spec.period) or 0
            if periods > 0 and np.array_equal(choice.setpoint, now.applied):
                return choice._replace(age=choice.age + periods)
        return SetpointChoice(now.applied)


def _strides(setpoint: Array, waypoint: Array) -> Iterator[Array]:
    """The waypoint, and then ever shorter moves of the setpoint towards it."""
    ahead = waypoint - setpoint
    distance = float(np.linalg.norm(ahead))
    for stride in (distance, *(stride for stride in _STRIDES if stride < distance)):
        yield setpoint + ahead * stride / max(distance, 1e-12)
