"""The stop tube's true coverage, from really stopping in the middle of a run."""

from typing import NamedTuple

import numpy as np
import shapely

from benchmarks._barn.bases import BASES
from benchmarks._barn.episode import Seen, run_episode
from benchmarks._barn.methods import Method, Pilot, Setup
from benchmarks._barn.worlds import World
from capture_ros.arrays import Array
from capture_ros.regions import Tube
from capture_ros.regions.pose import turned

_DRIVING = 1.0, 4.0  # s between stops
_SETTLING = 10  # periods for which a stop is watched after its tube ends


class Stop(NamedTuple):
    """One stop.

    Attributes:
        odometry_inside: Whether the tube held the odometry's pose at each of its steps.
        body_inside: Whether the ground that it swept held the true footprint, until rest.
        distance: Metres that it predicted.
        along: Its largest half-width in metres, along the robot.
        across: The same across it.
    """

    odometry_inside: bool
    body_inside: bool
    distance: float
    along: float
    across: float


def interrupt(setup: Setup, base: str, method: Method, world: World, seed: int) -> list[Stop]:
    """The stops of a run in which, at random times, a decision is followed by the stop."""
    pilot = Pilot(setup, base, method, world, seed)
    spec = BASES[base].task.spec
    rng = np.random.default_rng([seed, world.number, 1])
    trials: list[tuple[Tube, list[Seen]]] = []
    due = None

    def is_stopping() -> bool:
        return bool(trials) and len(trials[-1][1]) < len(trials[-1][0].path) + _SETTLING

    def control(seen: Seen) -> Array:
        nonlocal due
        if is_stopping():
            trials[-1][1].append(seen)
            pilot.shield.observe(seen.measured, seen.state)
            return pilot.shield.stop(seen.time, "a trial").action
        action = pilot(seen)
        due = due or seen.time + rng.uniform(*_DRIVING)
        if seen.time >= due and action.any() and (tube := pilot.shield.tube()):
            trials.append((tube, [seen]))
            due = None
        return action

    end = run_episode(BASES[base], world, control, seed, setup.conditions).end
    cut_short = [trials.pop()[0]] if is_stopping() else []
    stops = [_judged(tube, seen, spec.axes(spec.pose)) for tube, seen in trials]
    return stops + [Stop(False, False, *_size(tube)) for tube in cut_short if end == "touched"]


def _judged(tube: Tube, seen: list[Seen], axes: Array) -> Stop:
    odometry = np.array([one.state[axes] for one in seen])
    true = np.array([one.pose for one in seen])
    drift = odometry[0, 2] - true[0, 2]
    x, y = turned(*(true[:, :2] - true[0, :2]).T, drift)
    corners = turned(*tube.footprint.T, true[:, 2:] + drift)
    outlines = np.stack(corners, axis=-1) + (np.column_stack([x, y]) + odometry[0, :2])[:, None]
    is_inside = shapely.covers(tube.swept().buffer(1e-6), shapely.polygons(outlines)).all()
    return Stop(tube.contains(odometry[1 : len(tube.path)]), bool(is_inside), *_size(tube))


def _size(tube: Tube) -> list[float]:
    distance = np.hypot(*np.diff(tube.path[:, :2], axis=0).T).sum()
    return [float(distance), *tube.half_widths[:, :2].max(axis=0).tolist()]
