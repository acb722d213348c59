"""The search for the setpoint that would take the robot furthest along its route."""

from collections.abc import Iterator

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.bands import Band
from capture_ros.errors import InputError
from capture_ros.runtime.guarding.bounds import Bounds, bounds_at, breaches, is_among_starts
from capture_ros.runtime.guarding.prediction import Prediction
from capture_ros.runtime.guarding.progress import Route, distance, left_to_go
from capture_ros.runtime.observation import Observation
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.starts import directions

_PROPOSALS = 3
_GROWTH = 1.5  # each period, of the longest move, which each refusal halves
_TRIALS = 140  # of each search
_LONGEST_STEP, _SHORTEST_STEP = 8, 0.15  # of a search, in tolerances
_ALONG_THE_LEG = np.linspace(0, 1, 9)[:, None]  # where each search looks first
_AIM = 0.8  # of the tolerance; the rest is for the prediction's error
_ROOM = 1.2  # times the last tube, as the next may be wider
_BREACH = 1e3  # radii: the cost of meeting a limit or an obstacle


class Scout:
    """Proposes setpoints, which may lie past a waypoint or towards the next one.

    Args:
        black_box: The closed loop and its constraints.
        tolerance: How near a waypoint counts as reaching it, in the setpoint's units.

    Raises:
        InputError: The setpoint has an angle.
    """

    def __init__(self, black_box: BlackBox, tolerance: float) -> None:
        spec = black_box.spec
        if angles := [name for name in spec.setpoint if name in spec.angles]:
            raise InputError(f"tolerance: is a distance, but {angles[0]} is an angle; make it 0")
        self._black_box = black_box
        self._radius = _AIM * tolerance
        self._reach = np.inf
        size, names = len(spec.state), len(spec.setpoint)
        lengths = tolerance * np.geomspace(_LONGEST_STEP, _SHORTEST_STEP, _TRIALS)
        self._steps = lengths[:, None] * directions(_TRIALS, names, np.random.default_rng(0))
        # One search now, so that no control step waits for the compiler.
        rest, origin = np.zeros((2, size)), np.zeros(names)
        now = Observation(0, rest[0], origin, waypoints=origin[None])
        band = Band(np.arange(2.0), rest, rest, rest, rest[1:])
        next(self.proposals(now, origin, band, 0, np.zeros((2, size, names))))

    def proposals(
        self, now: Observation, previous: Array, band: Band, age: int, response: Array
    ) -> Iterator[Array]:
        """Setpoints (s,) to ask about in turn. Each moves at most half as far as the one before.

        Args:
            now: The state, the setpoint in force, the waypoints and the world.
            previous: Where the present leg begins (s,).
            band: The one under which that setpoint was last accepted.
            age: Periods since then.
            response: The change in a band's mean (T, d, s) for a unit move of the setpoint.
        """
        axes, rows = self._black_box.spec.setpoint_axes, np.arange(len(band.times))
        held = np.array(now.applied, float)
        prediction = Prediction(held, axes, band.mean[np.minimum(rows + age, rows[-1])], response)
        followed = response[:, axes].trace(axis1=1, axis2=2)
        rise = int(np.argmax(followed >= followed[-1] / 2))
        ends = np.array([previous, now.waypoints[0], now.waypoints[:2][-1]], float)
        route = Route(ends[0], ends[1], ends[2], self._radius, rise)
        bounds = bounds_at(self._black_box, now, _ROOM * band.tube.max(axis=0))
        seeds = np.vstack([held, (1 - _ALONG_THE_LEG) * ends[0] + _ALONG_THE_LEG * ends[1]]) - held
        self._reach = max(_GROWTH * self._reach, self._radius) if now.stamp else np.inf
        for _ in range(_PROPOSALS):
            move = _best_move(prediction, route, bounds, seeds, self._steps, self._reach)
            if not move.any():
                break
            yield held + move
            self._reach = float(np.linalg.norm(move)) / 2
        yield held


@kernel
def _best_move(
    prediction: Prediction, route: Route, bounds: Bounds, seeds: Array, steps: Array, reach: float
) -> Array:
    """The best of the `seeds`, and of `steps` from the best so far, each cut short at `reach`."""
    size = len(route.waypoint)
    best, move, point, origin = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    scratch = np.zeros((3, len(bounds.position)))
    price = _BREACH * route.radius
    least = np.inf
    for trial in range(-len(seeds), len(steps)):
        for name in range(size):
            move[name] = seeds[trial, name] if trial < 0 else best[name] + steps[trial, name]
        length = distance(move, origin)
        for name in range(size):
            move[name] *= reach / length if length > reach else 1.0
        if not is_among_starts(prediction, bounds, move):
            continue
        cost = left_to_go(prediction, route, move, point)
        if cost < least:
            cost += price * breaches(prediction, bounds, move, (least - cost) / price, scratch)
        if cost < least:
            least = cost
            best, move = move, best
    return best
