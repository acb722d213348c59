"""The true quadrotor: on a course, and in the rollouts that its models are fitted to."""

import zlib
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.quadrotor.course import draw_course
from capture_ros.robots.quadrotor.criteria import failed
from capture_ros.robots.quadrotor.rig import TICK, Rig
from capture_ros.tasks.plant import Outcome, Percept, Plant
from capture_ros.tasks.task import Task
from capture_ros.tasks.task_file import read_task_file

_REACHED, _TIME_LIMIT = 0.25, 60.0
_ROLLOUT_SECONDS = 3.5


def rollout(starts: Array) -> list[Array]:
    """Fly to the origin, until the time is up or it fails. The noise follows from the starts."""
    spec = read_task_file(Path(__file__).with_name("task.yaml"))
    rig, rng, noise = (
        Rig(starts),
        np.random.default_rng(zlib.crc32(starts.tobytes())),
        spec.noise_levels,
    )
    rows = [starts]
    for _ in range(round(_ROLLOUT_SECONDS / spec.period)):
        for _ in range(round(spec.period / TICK)):
            rig.tick(rig.states + noise * rng.normal(size=starts.shape))
        rows.append(rig.states)
    paths = np.stack(rows, axis=1)
    return [path[: bad.argmax() + 1] if (bad := failed(path)).any() else path for path in paths]


class QuadrotorPlant(Plant):
    """Succeeds at the last waypoint, and fails on touching the floor or an obstacle."""

    def __init__(self, task: Task) -> None:
        self._spec, self._noise = task.spec, task.spec.noise_levels

    def reset(self, rng: np.random.Generator) -> Array:
        """Hover at the start of a new course."""
        self._course, self._rng = draw_course(rng), rng
        self._setpoint, self._next, self._seconds = self._course.waypoints[0], 1, 0.0
        self._rig = Rig(np.pad(self._setpoint, (0, 9))[None])
        self._rig.surround(self._course.obstacles, self._spec.radius)
        self.outcome = Outcome.RUNNING
        return self._rig.states[0]

    def _measure(self) -> Array:
        return self._rig.states[0] + self._noise * self._rng.normal(size=len(self._noise))

    def step(self, action: Array) -> Array:
        """Fly towards the setpoint `action`."""
        self._setpoint, rig, waypoints = action, self._rig, self._course.waypoints
        target = np.pad(action, (0, 9))
        self._seconds += self._spec.period
        for _ in range(round(self._spec.period / TICK)):
            rig.tick((self._measure() - target)[None])
            if rig.states[0, 2] <= self._spec.radius or rig.touches():
                self.outcome = Outcome.FAILURE
                return rig.states[0]
        if np.linalg.norm(rig.states[0, :3] - waypoints[self._next]) <= _REACHED:
            self.outcome = Outcome.SUCCESS if self._next == len(waypoints) - 1 else Outcome.RUNNING
            self._next = min(self._next + 1, len(waypoints) - 1)
        if self.outcome == Outcome.RUNNING and self._seconds > _TIME_LIMIT - 1e-6:
            self.outcome = Outcome.TIMEOUT
        return rig.states[0]

    def perceive(self) -> Percept:
        """The noisy state, the waypoints that are left, and the obstacles."""
        return Percept(
            self._measure(), self._course.waypoints[self._next :], self._course.obstacles
        )

    def safe_action(self) -> Array:
        """Keep the last setpoint, and so come to hover there."""
        return self._setpoint

    def explore(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Three seconds towards a setpoint nearby."""
        states = [self.reset(rng)]
        setpoint = states[0][:3] + rng.uniform(-0.3, 0.3, 3)
        states += [self.step(setpoint) for _ in range(60)]
        return np.array(states), np.tile(setpoint, (60, 1))
