"""A task's plant as a robot."""

import time

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.clocks import to_stamp
from capture_ros.runtime import Observation, Robot
from capture_ros.runtime.seeds import Stream
from capture_ros.runtime.settings import PlantSettings
from capture_ros.sim.referee import Referee
from capture_ros.tasks import Outcome, Plant, Task
from capture_ros.tasks.costs import ready_made
from capture_ros.tasks.sensor import SimulatedSensor
from capture_ros.world import World


class SimulatedRobot(Robot):
    """A simulator that takes one step for each `command` or `stop`, and otherwise stands still.

    Each episode is a run of its own, whose clock starts at 0. The first begins when it is needed.

    Args:
        task: The robot's task.
        seed: With an episode's number, this fixes the plant's noise.
        plant: A simulator to use in place of a new one of the task's.

    Attributes:
        true_state: The plant's own state (d,), which no controller is shown.
        steps: How many it has taken, in all episodes.
    """

    is_free_running = False
    _now: Observation

    def __init__(self, task: Task, seed: int = 0, plant: Plant | None = None) -> None:
        self.spec = task.spec
        self.plant = plant or task.plant()
        self.steps = 0
        self._seed = seed
        self._interval = 0.0
        self._period_began = time.perf_counter()
        self._drift: tuple[str, ...] = ()
        self._drift_step: int | None = None
        self._world = World()
        self._is_reset = False
        self._referee: Referee | None = None

    @classmethod
    def from_settings(cls, task: Task, settings: PlantSettings) -> "SimulatedRobot":
        """The robot of `task`, with the seed, pace and drift of a plant node's `settings`.

        If the task's ready-made costs make its mission, a `Referee` ends its episodes too.

        Raises:
            InputError: The plant has no such drift.
        """
        robot = cls(task, settings.seed)
        robot._interval = 0.0 if settings.lockstep else settings.interval(task)
        robot._drift = chosen_drifts(robot.plant, settings.drift)
        robot._referee = Referee.of(task)
        robot._drift_step = settings.drift_step
        return robot

    def reset(self, episode: int = 0, rng: np.random.Generator | None = None) -> None:
        """Start an `episode`. Its noise is from `rng`, or else from the seed and its number."""
        rng = rng or np.random.default_rng([self._seed, Stream.PLANT, episode])
        self.true_state = self.plant.reset(rng)
        self._sensor = SimulatedSensor(self.spec, rng)
        self._is_reset = True
        self._period_began = time.perf_counter()
        at_rest = np.zeros(len(self.spec.action))
        self._measure(Observation(0, self.true_state, at_rest, episode))
        if len(self._now.waypoints):  # a robot that is steered by setpoints has one from the start
            self._now = self._now._replace(applied=self.plant.safe_action())

    def observe(self) -> Observation:
        """The state as the plant's sensor reports it, which is never missing or stale."""
        if not self._is_reset:
            self.reset()
        return self._now

    def truth(self) -> Observation:
        """The same with the true state, for records and drawings."""
        return self.observe()._replace(state=self.true_state)

    def command(self, action: Array) -> None:
        """Step the plant under `action` (m,)."""
        before = self.observe()
        if self.steps == self._drift_step:
            self.plant.drifted = self._drift
        self.true_state = self.plant.step(action)
        self.steps += 1
        period = self.spec.period
        stamp = to_stamp((before.step(period) + 1) * period)
        outcome = self.plant.outcome
        if self._referee and outcome == Outcome.RUNNING:
            outcome = self._referee.outcome(self.true_state, stamp / 1e9)
        self._measure(Observation(stamp, self.true_state, action, before.run, outcome))

    def stop(self) -> None:
        """Step the plant under its safe action."""
        self.command(self.plant.safe_action())

    def wait(self) -> None:
        """Return at once, unless its settings have it follow the clock."""
        if self._interval:
            time.sleep(max(0.0, self._period_began + self._interval - time.perf_counter()))
            self._period_began = time.perf_counter()

    def _measure(self, truth: Observation) -> None:
        """Observe through the plant's own sensor and the task's, where they have one."""
        self._now = truth
        if percept := self.plant.perceive():
            if tuple(percept.obstacles) != self._world.obstacles:
                self._world = World(*percept.obstacles)
            self._now = truth._replace(
                state=percept.state, world=self._world, waypoints=percept.waypoints
            )
        self._now = self._now._replace(state=self._sensor.read(self._now.state))


def require_an_ending(task: Task) -> None:
    """Raise InputError if the planner's episodes of a `task` would never end."""
    if not (task.spec.mission or ready_made(task.spec)):
        raise InputError(
            f"{task.source}: nothing says when an episode ends; add a mission, or a goal to costs"
        )


def chosen_drifts(plant: Plant, names: str) -> tuple[str, ...]:
    """The drifts in `names`, as A,B. Raises InputError for one that `plant` does not offer."""
    drifts = tuple(names.replace(",", " ").split())
    for name in {*drifts} - {*plant.drifts}:
        known = ", ".join(plant.drifts) or "none"
        raise InputError(f"drift: '{name}' is not one of this plant's, which are {known}")
    return drifts


def describe_ending(last: Observation) -> str:
    """A line for the log, about the episode that ended with the observation `last`."""
    return f"Episode {last.run + 1}: {last.outcome.value} after {last.stamp / 1e9:.1f} s"
