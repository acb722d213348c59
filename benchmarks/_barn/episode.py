"""One run of a controller through a BARN world."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks._barn.bases import Base
from benchmarks._barn.worlds import GOAL, GOAL_RADIUS, START, TIME_LIMIT, World
from capture_ros.arrays import Array, wrap
from capture_ros.sim.course import Course
from capture_ros.world import Scan

FIRST_TIME = 1.0  # s for which the robot has stood still when a run starts
_RANGE_MAX = 10.0  # m
_RANGE_NOISE = 0.01  # m


class Conditions(NamedTuple):
    """What a run's sensors and floor are like.

    Attributes:
        beams: How many the laser has. It stands at the robot's origin.
        field_of_view: The degrees that they span, about straight ahead.
        scan_age: Seconds from the measuring of a scan until the controller has it.
        odometry_age: The same for odometry. Both are rounded up to the simulator's ticks.
        grip_halves_at: The time from which the floor has half its grip.
    """

    beams: int = 360
    field_of_view: float = 360.0
    scan_age: float = 0.0
    odometry_age: float = 0.0
    grip_halves_at: float = np.inf


class Seen(NamedTuple):
    """What a controller is given at `time`.

    Attributes:
        state: The odometry, whose frame is the world's at the start, and then drifts.
        measured: When that was measured.
        scan: The laser's, with its stamp.
        pose: The true pose at that moment, for a controller that is localised on a known map.
    """

    time: float
    state: Array
    measured: float
    scan: Scan
    pose: Array


class Outcome(NamedTuple):
    """How a run ended: "arrived", "touched" or "stuck", after so many `seconds`.

    Attributes:
        score: BARN's; 0 unless it arrived.
        poses: The true pose (k, 3) at every tick of the simulator.
    """

    end: str
    seconds: float
    score: float
    poses: Array


Controller = Callable[[Seen], Array]


def run_episode(
    base: Base,
    world: World,
    controller: Controller,
    seed: int = 0,
    conditions: Conditions = Conditions(),  # noqa: B008
    time_limit: float = TIME_LIMIT,
) -> Outcome:
    """Ask `controller` for an action each period, until `base` arrives, touches or is too late."""
    motion, laser = np.random.default_rng([seed, world.number]).spawn(2)
    period = base.mapping["period"]
    footprint = np.array(base.mapping["footprint"])
    body = base.body(START, motion)
    poses: list[Array] = []
    states: list[Array] = []

    def advance(action: Array) -> Array:
        moved, reported = body.step(np.clip(action, *base.limits))
        poses.extend(moved)
        states.extend(reported)
        return moved

    waiting = round(FIRST_TIME / period)
    for _ in range(waiting):
        advance(np.zeros(len(base.mapping["action"])))
    first = len(poses)
    tick = waiting * period / first
    stride = first // len(states)
    scan_lag = math.ceil(conditions.scan_age / tick - 1e-6)
    odometry_lag = stride * math.ceil(conditions.odometry_age / (stride * tick) - 1e-6)
    is_halved = False
    for step in range(round(time_limit / period)):
        time = (waiting + step) * period
        if step * period >= conditions.grip_halves_at and not is_halved:
            body.halve_grip()
            is_halved = True
        scan = _scan(world.course, poses[-1 - scan_lag], time - scan_lag * tick, conditions, laser)
        state = states[-1 - odometry_lag // stride]
        seen = Seen(time, state, time - odometry_lag * tick, scan, poses[-1 - odometry_lag])
        moved = advance(controller(seen))
        touch = _first_touch(world.course, moved, footprint)
        arrivals = np.flatnonzero(np.hypot(*(moved[:touch, :2] - GOAL).T) <= GOAL_RADIUS)
        if len(arrivals):
            seconds = float(step * period + (arrivals[0] + 1) * tick)
            return Outcome("arrived", seconds, world.score(seconds), np.array(poses[first:]))
        if touch is not None:
            seconds = float(step * period + (touch + 1) * tick)
            return Outcome("touched", seconds, 0.0, np.array(poses[first:]))
    return Outcome("stuck", time_limit, 0.0, np.array(poses[first:]))


def _scan(
    course: Course, pose: Array, time: float, conditions: Conditions, rng: np.random.Generator
) -> Scan:
    shares = (np.arange(conditions.beams) + 0.5) / conditions.beams - 0.5
    angles = np.radians(conditions.field_of_view) * shares
    ranges = course.ranges(pose, angles, _RANGE_MAX) + _RANGE_NOISE * rng.normal(size=len(angles))
    return Scan(angles, ranges.clip(0), _RANGE_MAX, "laser", round(time * 1e9))


def _first_touch(course: Course, poses: Array, footprint: Array) -> int | None:
    """The first of `poses` that touches. Those nearer to a clear one than its clearance cannot."""
    moves = np.diff(poses, axis=0, prepend=poses[:1])
    turns = np.abs(wrap(moves[:, 2], np.array(True)))
    swept = np.cumsum(np.hypot(*moves[:, :2].T) + np.hypot(*footprint.T).max() * turns)
    index = 0
    while index < len(poses):
        clearance = course.clearance(poses[index], footprint)
        if clearance <= 0:
            return index
        index = max(index + 1, int(np.searchsorted(swept, swept[index] + clearance)))
    return None
