"""The true quadrotor: on a course, and in the rollouts that its models are fitted to."""

import zlib
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.quadrotor.course import CLEARANCES, draw_course
from capture_ros.robots.quadrotor.criteria import failed
from capture_ros.robots.quadrotor.rig import Rig
from capture_ros.robots.quadrotor.vehicle import DEMO_VEHICLE, TICK, Vehicle
from capture_ros.tasks.plant import Outcome, Percept, Plant
from capture_ros.tasks.task import Task
from capture_ros.tasks.task_file import read_task_file

WAYPOINT_RADIUS = 0.25  # m
_TIME_LIMIT = 60.0  # s
_ROLLOUT_SECONDS = 3.5
_EXPLORATION_STEPS = 60


def rollout(
    starts: Array, vehicle: Vehicle = DEMO_VEHICLE, thrusts: Array | None = None
) -> list[Array]:
    """A trajectory towards the origin from each of `starts` (n, 12), for 3.5 s or until it fails.

    The sensor's noise is seeded from the starts, so a batch repeats. For a `vehicle` whose
    motors lag, `thrusts` (n, 4) are what they give at first; by default, enough to hover.
    """
    spec = read_task_file(Path(__file__).with_name("task.yaml"))
    rng = np.random.default_rng(zlib.crc32(starts.tobytes()))
    rig = Rig(starts, spec.noise_levels, rng, vehicle)
    if thrusts is not None:
        rig.thrusts = thrusts
    rows = [starts]
    for _ in range(round(_ROLLOUT_SECONDS / spec.period)):
        for _ in range(round(spec.period / TICK)):
            rig.tick(0)
        rows.append(rig.states)
    return [
        path[: failures.argmax() + 1] if (failures := failed(path)).any() else path
        for path in np.stack(rows, axis=1)
    ]


class QuadrotorPlant(Plant):
    """Flies a random course, with the period, the noise and the radius of `task`.

    It succeeds at the last waypoint, and fails on touching the floor or an obstacle. The
    `vehicle` and the obstacles' `clearances` are by default the demo's.
    """

    def __init__(
        self,
        task: Task,
        vehicle: Vehicle = DEMO_VEHICLE,
        clearances: tuple[float, float] = CLEARANCES,
    ) -> None:
        self._spec = task.spec
        self._vehicle = vehicle
        self._clearances = clearances

    def reset(self, rng: np.random.Generator) -> Array:
        """Hover at the start of a new course from `rng`, and return the state (12,)."""
        waypoints, self._obstacles = draw_course(rng, self._clearances)
        self._setpoint = waypoints[0]
        self._waypoints = waypoints[1:]
        self._seconds = 0.0
        hovering = np.pad(self._setpoint, (0, 9))[None]
        self._rig = Rig(hovering, self._spec.noise_levels, rng, self._vehicle)
        self._rig.set_obstacles(self._obstacles, self._spec.radius)
        self.outcome = Outcome.RUNNING
        return self._rig.states[0]

    def step(self, action: Array) -> Array:
        """Fly towards the setpoint `action` (3,) for a period, and return the true state (12,)."""
        rig = self._rig
        self._setpoint = action
        self._seconds += self._spec.period
        target = np.pad(action, (0, 9))
        for _ in range(round(self._spec.period / TICK)):
            rig.tick(target)
            if rig.states[0, 2] <= self._spec.radius or rig.collides():
                self.outcome = Outcome.FAILURE
                return rig.states[0]
        state = rig.states[0]
        if np.linalg.norm(state[:3] - self._waypoints[0]) <= WAYPOINT_RADIUS:
            if len(self._waypoints) == 1:
                self.outcome = Outcome.SUCCESS
            else:
                self.outcome = Outcome.RUNNING
                self._waypoints = self._waypoints[1:]
        if self.outcome == Outcome.RUNNING and self._seconds > _TIME_LIMIT - 1e-6:
            self.outcome = Outcome.TIMEOUT
        return state

    @property
    def thrusts(self) -> Array:
        """What the rotors give now (4,), in newtons. No sensor reports it."""
        return self._rig.thrusts[0]

    def perceive(self) -> Percept:
        """A new noisy measurement of the state, the waypoints that are left, and the obstacles."""
        return Percept(self._rig.measure()[0], self._waypoints, self._obstacles)

    def safe_action(self) -> Array:
        """Keep the last setpoint, and so come to hover there."""
        return self._setpoint

    def explore(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The states and actions of three seconds towards a nearby setpoint, drawn from `rng`."""
        start = self.reset(rng)
        actions = np.tile(start[:3] + rng.uniform(-0.3, 0.3, 3), (_EXPLORATION_STEPS, 1))
        return np.array([start, *map(self.step, actions)]), actions
