"""One simulated mission at a time, from a fresh start, as `capture demo --seed` runs it."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from numpy.typing import ArrayLike

from capture_ros.certify.stack import Stack
from capture_ros.demo.flight import MonitoredGuard, served_bands, served_verifier
from capture_ros.demo.loop import MonitoredPlanner
from capture_ros.demo.rover.methods import controller
from capture_ros.demo.rover.stack import RoverStack
from capture_ros.errors import InputError
from capture_ros.runtime import Observation, ShieldSettings, run_episode
from capture_ros.runtime.settings import DriverNodeSettings
from capture_ros.sim.robot import SimulatedRobot, require_an_ending
from capture_ros.sim.trip import Trip
from capture_ros.tasks import Outcome


class Ending(NamedTuple):
    """The `outcome` of a mission, its `seconds`, and a `digest` of its last state."""

    outcome: Outcome
    seconds: float
    digest: str

    @classmethod
    def of(cls, last: Observation) -> "Ending":
        """From the `last` true observation. A mission that is still running has timed out."""
        outcome = Outcome.TIMEOUT if last.outcome == Outcome.RUNNING else last.outcome
        return cls(outcome, last.stamp / 1e9, hashlib.sha256(last.state.tobytes()).hexdigest()[:12])


def require_simulator(stack: Stack) -> None:
    """Raise InputError unless the missions of a `stack` can be simulated as its nodes run them."""
    task = stack.task
    if not task.spec.plant:
        raise InputError(
            f"{task.source}: plant: is missing, so nothing can be simulated; add one, or give the "
            "outcomes of real runs"
        )
    if "region_server" in stack.nodes:
        require_an_ending(task)
    if {"shield", "planner"} <= stack.nodes.keys():
        shield, planner = stack.nodes["shield"], stack.nodes["planner"]
        for key in (*ShieldSettings.model_fields, "fitted"):
            if getattr(shield, key) != getattr(planner, key):
                raise InputError(f"{key}: give the shield and the planner the same")


class Simulation:
    """Runs the missions of a `stack`, each for at most `time_limit` seconds.

    What is slow to load is loaded once. All that remembers anything is new for each mission.
    """

    def __init__(self, stack: Stack, time_limit: float) -> None:
        self._stack = stack
        self._time_limit = time_limit
        self._regions = stack.regions()
        task = stack.task
        if rover := stack.nodes.get("rover"):
            self._site = rover.site(task)
            self._run = self._drive
        elif self._regions:
            self._problem = task.mission().problem
            self._run = self._plan
        else:
            self._verifier = served_verifier(task, stack.nodes["roa_verifier"])
            self._bands = served_bands(task, stack.nodes["trajectory_checker"])
            self._run = self._fly

    def run(self, seed: int) -> Ending:
        """The mission in which every node draws from this `seed`."""
        return self._run(self._stack.with_parameter("seed", seed, tuple(self._stack.nodes)))

    def _plan(self, stack: Stack) -> Ending:
        assert self._regions
        nodes = stack.nodes
        planner = MonitoredPlanner(
            self._regions, self._problem, nodes["planner"], nodes["region_server"]
        )
        return self._episode(stack, lambda now: planner.plan(now).action)

    def _fly(self, stack: Stack) -> Ending:
        nodes = stack.nodes
        with closing(asyncio.new_event_loop()) as events:
            guard = MonitoredGuard(
                self._verifier, self._bands, nodes["trajectory_checker"], nodes["navigator"], events
            )
            return self._episode(stack, lambda now: guard.choose(now).setpoint)

    def _episode(self, stack: Stack, control: Callable[[Observation], ArrayLike]) -> Ending:
        in_lockstep = stack.nodes["plant"].model_copy(update={"lockstep": True})
        robot = SimulatedRobot.from_settings(stack.task, in_lockstep)
        seen = [robot.truth()]
        run_episode(
            robot,
            control,
            lambda now: seen.append(robot.truth()),
            lambda: seen[-1].stamp / 1e9 >= self._time_limit,
        )
        return Ending.of(seen[-1])

    def _drive(self, stack: Stack) -> Ending:
        nodes = stack.nodes
        method = "planner" if "planner" in nodes else "shield"
        planner = nodes.get("planner", DriverNodeSettings(task=""))
        settings = RoverStack(nodes["rover"], nodes["shield"], planner, method, 1, real_time=False)
        trip = Trip(stack.task, self._site, settings.rover)
        decide = controller(stack.task, self._regions, settings, trip)
        while trip.truth().outcome == Outcome.RUNNING and trip.time < self._time_limit:
            trip.step(decide().decision.action)
        return Ending.of(trip.truth())
