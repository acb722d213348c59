"""Fitted planar bases, and a closed loop on them, for the shield's and the driver's tests."""

from functools import cache

import numpy as np

from benchmarks._barn.bases import BASES
from benchmarks._barn.logs import record
from capture_ros.regions import fit_regions
from capture_ros.sim.course import Course
from capture_ros.tasks import load_task
from capture_ros.world import Scan

AROUND = np.linspace(-np.pi, np.pi, 360, endpoint=False)
OPEN = Course()
WALL = Course(boxes=[[4, -20, 4.2, 20]])


def task_of(name, **keys):
    """With a trivial model, as learning one would take most of the fit's time."""
    return load_task(BASES[name].mapping | {"model": lambda states, actions, rng: states} | keys)


@cache
def fitted(name, seconds=600):
    task = task_of(name)
    return task, fit_regions(task.system, record(BASES[name], 0, seconds))


def scan_of(course, pose=(0, 0, 0), angles=AROUND, **options):
    return Scan(angles, course.ranges(pose, angles, 10), 10, **options)


class Run:
    """A base at `start` in a `course`. Its laser is at `mount`, and its senses are `late` ticks."""

    def __init__(
        self, name, course, start=(0, 0, 0), seed=0, angles=AROUND, mount=(0, 0, 0), late=0
    ):
        self.body = BASES[name].body(np.array(start, float), np.random.default_rng(seed))
        self._footprint = BASES[name].mapping["footprint"]
        self._laser = angles, mount
        self._late = late
        self.course = course
        self.time = 0.0
        self.clearance = np.inf
        self.poses = np.empty((0, 3))
        self.states = []
        for _ in range(4):
            self.send(np.zeros(len(BASES[name].mapping["action"])))

    def send(self, action):
        poses, states = self.body.step(action)
        self.poses = np.vstack([self.poses, poses])
        self.states += list(states)
        self.time += 0.1
        for pose in poses[::4]:
            self.clearance = min(self.clearance, self.course.clearance(pose, self._footprint))

    def step(self, controller, aim, has_laser=True):
        angles, mount = self._laser
        x, y, heading = self.poses[-1 - self._late]
        place = complex(x, y) + complex(*mount[:2]) * np.exp(1j * heading)
        measured = self.time - 0.005 * self._late
        sensor = place.real, place.imag, heading + mount[2]
        scan = scan_of(self.course, sensor, angles, stamp=round(measured * 1e9), mount=mount)
        state = self.states[-1 - self._late]
        decision = controller.step(self.time, state, aim, scan if has_laser else None, measured)
        self.send(decision.action)
        return decision

    def steps(self, count, controller, aim, **options):
        return [self.step(controller, aim, **options) for _ in range(count)]
