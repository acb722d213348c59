"""The driver: it steers a base to a goal on a map that it builds, behind a shield."""

import math

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.schema import Positive
from capture_ros.planning.navigation.guide import Guide
from capture_ros.planning.navigation.pilot import Pilot
from capture_ros.planning.navigation.scoring import Body, Goal, rollout_costs
from capture_ros.regions import RegionPredictor
from capture_ros.regions.stopping import base
from capture_ros.runtime.shield import Scans, Shield, ShieldSettings
from capture_ros.runtime.shielding.decision import Decision
from capture_ros.runtime.shielding.motion import in_fixed_frame, in_force
from capture_ros.tasks import Task
from capture_ros.world import OccupancyMap

_SHORTEST_STEP = 0.1  # seconds
_SHORTEST_HORIZON = 2.5
_HEADING_TOLERANCE = 0.15  # radians
_ROUGHNESS = 0.015  # metres by which the nearest of a scan's hits may stand out from the map's
_SETTLED = 0.01  # metres and radians that are left of a stop, at rest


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
        spec = task.spec
        self._stop = shield.stops.stop
        self._turns_on_the_spot = shield.stops.steering == base.DIRECT and spec.has_heading
        self._body = Body.of(shield.shape[0])
        self._step = max(spec.period, _SHORTEST_STEP)
        seconds = max(_SHORTEST_HORIZON, shield.stops.steps[-1] * spec.period)
        self._steps = math.ceil(seconds / self._step)
        self._rng = np.random.default_rng(settings.seed)
        self._margins = math.nan, np.empty((2, 0))
        self._restart()

    def _restart(self) -> None:
        shield = self.shield
        self._jumps = shield.senses.jumps
        self._guide = Guide(self._body, shield.speed_limit, shield.senses.surroundings)
        shape = self._steps, self._step, self.settings.samples
        self._pilot = Pilot(shield.actions.bounds, *shape, self._rng)
        self._pose = np.zeros(3)
        self._is_stopping = self.arrived = False

    @property
    def route(self) -> Array:
        """The way (k, 2) to the goal, as far as the map tells."""
        return self._guide.router.route

    @property
    def has_route(self) -> bool:
        """Whether the robot fits all along that way."""
        return self._guide.router.is_open

    @property
    def remaining(self) -> float:
        """Metres to the goal, along that way."""
        target = self._guide.target
        if self._is_stopping or not len(self.route):
            return math.dist(self._pose[:2], target.aim) + target.beyond
        return float(np.hypot(*np.diff(self.route, axis=0).T).sum()) + target.beyond

    @property
    def trajectory(self) -> Array:
        """The poses (T + 1, 3) of the last plan."""
        return in_fixed_frame(self._pilot.path, self._pose)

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
        self.arrived = False
        if fault := shield.sense(time, state, scan, measured):
            return fault
        if shield.senses.jumps != self._jumps:
            self._restart()
        self._guide.add_scans()
        self._pose = shield.senses.now.pose
        if goal is None:
            return shield.decide(time, self._stop)
        try:
            self._guide.aim(goal, self._pose[:2])
        except InputError as error:
            return shield.stop(time, str(error))
        target = self._guide.target
        x, y = target.aim.tolist()
        heading = target.heading if self._turns_on_the_spot else math.nan
        aim = x, y, heading, self.settings.tolerance
        self._check_arrival(aim)
        return shield.decide(
            time, self._stop if self._is_stopping else self._stop + self._plan(aim)
        )

    def _check_arrival(self, goal: Goal) -> None:
        """The robot stops as soon as a stop would end at the `goal`."""
        x, y, heading, tolerance = goal
        stop = self._roll(np.zeros((self._steps, len(self._stop), 1), np.float32))[-1:, :, 0]
        end = in_fixed_frame(stop, self._pose)[0]
        away = math.dist(end[:2], (x, y)) + self._guide.target.beyond
        askew = abs(math.remainder(end[2] - heading, math.tau)) / _HEADING_TOLERANCE
        share = 1.0 if self._is_stopping else 0.7  # so that noise does not start it again
        self._is_stopping = away <= share * tolerance and not askew > share
        self.arrived = self._is_stopping and bool(np.abs(stop[0, :3]).max() < _SETTLED)

    def _plan(self, goal: Goal) -> Array:
        shield = self.shield
        now = shield.senses.now
        obstacles, field = self._guide.scene(now.time, now.pose[:2], now.snapshot)
        if self._margins[0] != shield.widening:
            margins = shield.tubes.side_margins(self._body.radius)
            margins[1] += self.settings.clearance + _ROUGHNESS
            self._margins = shield.widening, margins
        scene = now.place, self._body, obstacles, field[:], now.snapshot, goal
        is_held_up = self._guide.is_held_up(now.time)

        def rollout(actions: Array) -> tuple[Array, Array]:
            paths = self._roll(actions)
            return paths, rollout_costs(paths, *scene, self._margins[1], is_held_up)

        return self._pilot.plan(now.time, rollout)

    def _roll(self, planned: Array) -> Array:
        """The paths (T + 1, 6, n) under the commands in flight, and then the `planned` ones."""
        senses, stops = self.shield.senses, self.shield.stops
        now = senses.now
        dead_time = stops.model[base.DEAD_TIME]
        steps, _, count = planned.shape
        actions, issued = in_force(senses.motion.commands, now.measured - dead_time, steps, count)
        actions[-steps:] = self.shield.actions.slowed(planned)
        issued[-steps:] = now.time + self._step * np.arange(steps)
        times = np.append(now.measured, issued[-steps:] + self._step + dead_time)
        paths = np.empty((steps + 1, 6, count), np.float32)
        state = now.state.repeat(count, axis=1)
        base.roll(stops.model, stops.steering, state, actions, issued, times, self._step, paths)
        return paths
