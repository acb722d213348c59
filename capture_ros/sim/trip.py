"""A rover on its way across a site, with a laser and a referee."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.clocks import to_stamp
from capture_ros.runtime import Observation
from capture_ros.runtime.seeds import Stream
from capture_ros.sim.frames import compose, relative
from capture_ros.sim.robot import chosen_drifts
from capture_ros.sim.settings import RoverSettings
from capture_ros.sim.sites import Site
from capture_ros.sim.wheeled import WheeledPlant
from capture_ros.tasks import Outcome, Task
from capture_ros.world import Scan

GOAL_RADIUS = 0.4  # m
_BEAMS = np.linspace(-math.pi, math.pi, 360, endpoint=False)
_RANGE_MAX = 10.0  # m
_RANGE_NOISE = 0.01  # m
_GOAL_SHIFT = 0.1  # m of drift in the odometry, after which the goal is given again
_PATIENCE = 60.0  # s, and
_SLOWEST = 0.2  # m/s along the straight line to the goal


class Trip:
    """The `episode` of this number, for the robot of `task` in a `site`, as `settings` say.

    Obstacles are not in the physics. A robot that touches one is put back just clear, at rest.

    Attributes:
        state: The odometry (6,). Its frame is the site's at the start, and then drifts.
        scan: The laser's, of the same moment. It has no stamp.
        goal: The site's, in the odometry's frame. It moves in steps, as that drifts.
        clearance: The least distance so far from the footprint to an obstacle, in metres.
        has_touched: Whether it touched in the last period.
        has_moved: Whether it was ever told to move.

    Raises:
        InputError: The task's plant is not a rover, or has no such drift.
    """

    def __init__(self, task: Task, site: Site, settings: RoverSettings, episode: int = 0) -> None:
        plant = task.plant()
        if not isinstance(plant, WheeledPlant):
            raise InputError(f"{task.source}: plant: is not a wheeled robot; name a built-in rover")
        self.plant = plant
        self.site = site
        self._spec = task.spec
        self._settings = settings
        self._drift = chosen_drifts(plant, settings.drift)
        self._mount = settings.laser_pose
        self._episode = episode
        self._steps = self._steps_in_motion = 0
        self._applied = plant.safe_action()
        self._outcome = Outcome.RUNNING
        self._time_limit = _PATIENCE + math.dist(site.start[:2], site.goal[:2]) / _SLOWEST
        motion, self._noise = np.random.default_rng([settings.seed, Stream.PLANT, episode]).spawn(2)
        self.state = plant.place(site.start, motion)
        self.scan = self._scan()
        self.goal = site.goal
        self.clearance = site.course.clearance(site.start, task.spec.footprint)
        self.has_touched = self.has_moved = False

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self._steps * self._spec.period

    @property
    def odometry_frame(self) -> Array:
        """Where the odometry's frame is in the site's, as a perfect localiser would say."""
        return compose(self.plant.pose, relative(self.state[:3], np.zeros(3)))

    def truth(self) -> Observation:
        """The true state, the last action, and how the episode stands or first ended."""
        state = np.append(self.plant.pose, self.plant.velocity)
        return Observation(to_stamp(self.time), state, self._applied, self._episode, self._outcome)

    def step(self, actions: Array) -> None:
        """Drive for a period, under `actions` (k, m) that share it equally, or under one (m,)."""
        actions = np.atleast_2d(actions)
        self.has_moved |= bool(actions.any())
        if self._steps_in_motion == self._settings.drift_step:
            self.plant.drifted = self._drift
        self._steps += 1
        self._steps_in_motion += self.has_moved
        self._applied = actions[-1]
        before = self.plant.pose
        self.state = self.plant.follow(actions)
        self._bump(before)
        self.scan = self._scan()
        goal = relative(self.odometry_frame, self.site.goal)
        if math.dist(goal[:2], self.goal[:2]) > _GOAL_SHIFT:
            self.goal = goal
        if self._outcome == Outcome.RUNNING:
            self._outcome = self._judge()

    def _bump(self, last_clear: Array) -> None:
        for pose in self.plant.swept:
            clearance = self.site.course.clearance(pose, self._spec.footprint)
            self.clearance = min(self.clearance, max(clearance, 0.0))
            self.has_touched = clearance <= 0
            if self.has_touched:
                self.state = self.plant.halt(last_clear)
                return
            last_clear = pose

    def _judge(self) -> Outcome:
        if self.has_touched:
            return Outcome.FAILURE
        if math.dist(self.plant.pose[:2], self.site.goal[:2]) <= GOAL_RADIUS:
            return Outcome.SUCCESS
        return Outcome.TIMEOUT if self.time >= self._time_limit else Outcome.RUNNING

    def _scan(self) -> Scan:
        ranges = self.site.course.ranges(compose(self.plant.pose, self._mount), _BEAMS, _RANGE_MAX)
        ranges = (ranges + _RANGE_NOISE * self._noise.normal(size=len(ranges))).clip(0)
        ranges[ranges > _RANGE_MAX] = np.inf
        return Scan(_BEAMS, ranges, _RANGE_MAX, "laser", mount=self._mount)
