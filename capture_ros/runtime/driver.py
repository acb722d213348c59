"""The driver: it steers a base to a goal on a map that it builds, behind a shield."""

import math

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.schema import Positive
from capture_ros.planning.navigation.atlas import Atlas
from capture_ros.planning.navigation.goals import Progress, Target
from capture_ros.planning.navigation.grids import nearest_points
from capture_ros.planning.navigation.pilot import Pilot
from capture_ros.planning.navigation.routing import Router
from capture_ros.planning.navigation.scoring import body_of, rollout_costs
from capture_ros.regions import RegionPredictor
from capture_ros.regions.pose import turned
from capture_ros.regions.stopping import base
from capture_ros.runtime.shield import Scans, Shield, ShieldSettings
from capture_ros.runtime.shielding.decision import Decision
from capture_ros.runtime.shielding.motion import in_force
from capture_ros.tasks import Task
from capture_ros.world import OccupancyMap

_SHORTEST_STEP = 0.1  # seconds
_SHORTEST_HORIZON = 2.5
_SURVEY_INTERVAL = 0.5
_HEADING_TOLERANCE = 0.15  # radians
W = np.array([20, 30, 0.15, 3, 8, 2, 1.5, 3, 0.0, 8, 1])


class DriverSettings(ShieldSettings):
    """How a driver plans, and how careful its shield is."""

    samples: int = Field(default=512, ge=16, le=16384, description="Rollouts for each plan")
    tolerance: Positive = Field(default=0.25, description="Metres from a goal that count as there")
    seed: int = Field(default=0, ge=0, lt=2**63, description="Seed of every random draw")


class Driver:
    """Plans with MPPI on the base's fitted model, and sends each action through its `shield`.

    Call `step` once a period. A new object is a new run.

    Args:
        task: A base with a `pose` in the plane and a `footprint`.
        regions: Fitted for that task.
        settings: The defaults, if None.
        margin: As for `Shield`.

    Attributes:
        shield: The one that checks its actions.
        arrived: Whether the robot is at rest at the goal.
        remaining: Metres along the route to the goal.

    Raises:
        InputError: As for `Shield`.
    """

    def __init__(
        self,
        task: Task,
        regions: RegionPredictor,
        settings: DriverSettings | None = None,
        *,
        margin: float | None = None,
    ) -> None:
        self.settings = settings = settings or DriverSettings()
        self.shield = shield = Shield(task, regions, settings, margin=margin)
        self._stop = np.array([task.spec.stop_values[name] for name in task.spec.action])
        self._body = body_of(shield.shape[0])
        self._step = max(task.spec.period, _SHORTEST_STEP)
        seconds = max(_SHORTEST_HORIZON, shield.stops.steps[-1] * task.spec.period)
        self._steps = math.ceil(seconds / self._step)
        rng = np.random.default_rng(settings.seed)
        bounds = np.array([shield.actions.limited(one) for one in shield.actions.bounds])
        bounds = shield.actions.bounds
        self._pilot = Pilot(bounds, self._steps, self._step, settings.samples, rng)
        self._router = Router(self._body[3][4], shield.speed_limit)
        self._target = Target()
        self._progress = Progress()
        self._atlas = Atlas()
        self._views: dict[str, object] = {}
        self._jumps = 0
        self._surveyed = self._refined = -math.inf
        self._pose = np.zeros(3)
        self._margins = (math.nan, np.empty((2, 0)))
        self.arrived = False
        self.remaining = math.inf

    @property
    def route(self) -> Array:
        """The way (k, 2) to the goal, as far as the map tells."""
        return self._router.route

    @property
    def has_route(self) -> bool:
        """Whether the robot fits all along that way."""
        return self._router.is_open

    @property
    def trajectory(self) -> Array:
        """The poses (T + 1, 3) of the last plan."""
        x, y, heading = self._pilot.path[:, :3].T
        return np.column_stack([*turned(x, y, self._pose[2]), heading]) + self._pose

    def set_map(self, occupancy: OccupancyMap, pose: ArrayLike = (0.0, 0.0, 0.0)) -> None:
        """Plan on this `occupancy` map too, whose frame is at `pose`, as for `Shield.set_map`."""
        self.shield.set_map(occupancy, pose)

    def step(
        self,
        time: float,
        state: ArrayLike,
        goal: ArrayLike | None,
        scan: Scans = None,
        measured: float | None = None,
    ) -> Decision:
        """The next action towards a goal. Input that is stale or invalid gives the stop.

        Args:
            time: Now, in seconds.
            state: The measured state (d,).
            goal: In the state's frame: x and y; those and a heading; a path (n, 2) to follow; or
                None, to stop. A base that cannot turn on the spot ignores a heading.
            scan: As for `Shield.step`.
            measured: Likewise.
        """
        shield = self.shield
        if fault := shield.sense(time, state, scan, measured):
            return fault
        self._add_views()
        if goal is None:
            self.arrived = False
            return shield.decide(time, self._stop)
        now = shield.senses.now
        try:
            is_new = self._target.update(goal, now.pose[:2])
        except InputError as error:
            return shield.stop(time, str(error))
        if is_new:
            self._surveyed = -math.inf
            self._router.snags = np.empty((0, 2))
            self._progress = Progress()
        return shield.decide(time, self._stop + self._plan())

    def _add_views(self) -> None:
        senses = self.shield.senses
        if senses.jumps != self._jumps:
            self._jumps = senses.jumps
            self._atlas = Atlas()
            self._target = Target()
        for name, view in senses.surroundings.views.items():
            if self._views.get(name) is not view:
                self._views[name] = view
                self._atlas.add(*view)

    def _obstacles(self) -> Array:
        surroundings = self.shield.senses.surroundings
        if not surroundings.map:
            return self._atlas.points
        x, y, heading = surroundings.map_pose
        surface = surroundings.map.surface.view(complex) * np.exp(1j * heading) + complex(x, y)
        return np.vstack([self._atlas.points, surface.view(float)])

    def _plan(self) -> Array:
        shield, router, target = self.shield, self._router, self._target
        now = shield.senses.now
        self._pose = now.pose
        position = now.pose[:2]
        turns = shield.stops.steering == base.DIRECT and shield.spec.has_heading
        goal = *target.aim.tolist(), target.heading if turns else math.nan, self.settings.tolerance
        if self._ends_there(goal):
            self._progress = Progress()
            return 0 * self._stop
        points = self._obstacles()
        known = position, target.aim, target.ahead, points, now.snapshot
        if self._progress.is_held_up(now.time, position) and len(router.route):
            ahead = router.route[min(5, len(router.route) - 1)]
            router.snags = np.vstack([router.snags[-20:], ahead])
        if not 0 <= now.time - self._surveyed < _SURVEY_INTERVAL - 1e-3:
            self._surveyed = now.time
            router.survey(*known)
            self.remaining = np.hypot(*np.diff(router.route, axis=0).T).sum() + target.beyond
        if not self._surveyed <= self._refined > now.time - _SURVEY_INTERVAL / 2:
            self._refined = now.time
            self._field = router.near(*known)
        field = self._field
        reach = self._body[3][2] + 0.25
        obstacles = (
            field.frame,
            *nearest_points(points, field.frame, field.values.shape, reach),
            points,
        )
        if self._margins[0] != shield.widening:
            self._margins = shield.widening, shield.tubes.side_margins(self._body[3][2])
            self._margins[1][1] += self.settings.clearance

        def rollout(actions: Array) -> tuple[Array, Array]:
            paths = self._roll(actions)
            scene = now.place, self._body, obstacles, tuple(field), now.snapshot
            return paths, rollout_costs(paths, *scene, goal, self._margins[1], W)

        return self._pilot.plan(now.time, rollout)

    def _ends_there(self, goal: tuple[float, float, float, float]) -> bool:
        """Whether a stop from here ends at the `goal`. It also sets `arrived`."""
        x, y, heading, tolerance = goal
        now = self.shield.senses.now
        end = self._roll(np.zeros((self._steps, len(self._stop), 1), np.float32))[-1, :, 0]
        dx, dy = turned(end[base.X], end[base.Y], now.pose[2])
        away = math.hypot(now.pose[0] + dx - x, now.pose[1] + dy - y) + self._target.beyond
        error = abs(math.remainder(now.pose[2] + end[base.HEADING] - heading, math.tau))
        share = 1.0 if self._is_stopping else 0.7  # so that noise does not start it again
        self._is_stopping = away <= share * tolerance and not error > share * _HEADING_TOLERANCE
        self.arrived = self._is_stopping and bool(np.abs(end[:3]).max() < 0.01)
        if self._is_stopping:
            self.remaining = math.hypot(now.pose[0] - x, now.pose[1] - y)
        return self._is_stopping

    _is_stopping = False

    def _roll(self, planned: Array) -> Array:
        """The paths (T + 1, 6, n) under the commands in flight, and then the `planned` ones."""
        senses, stops = self.shield.senses, self.shield.stops
        now = senses.now
        steps, _, count = planned.shape
        since = now.measured - stops.model[base.DEAD_TIME]
        actions, issued = in_force(senses.motion.commands, since, steps, count)
        actions[-steps:] = self.shield.actions.all_limited(planned)
        issued[-steps:] = now.time + self._step * np.arange(steps)
        times = np.append(now.measured, issued[-steps:] + self._step + stops.model[base.DEAD_TIME])
        paths = np.empty((steps + 1, 6, count), np.float32)
        state = now.state.repeat(count, axis=1)
        base.roll(stops.model, stops.steering, state, actions, issued, times, self._step, paths)
        return paths
