"""The planner as a controller."""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.planning import Plan, Planner
from capture_ros.runtime.estimator import Estimator
from capture_ros.runtime.history import History
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.regions import example_observation
from capture_ros.runtime.seeds import Stream, step_rng
from capture_ros.world import World


class MpcController:
    """Plans from each observation, around its world, warm-started from the last plan.

    It loads the planner's kernels when it is made, so that the first step is not late.

    Args:
        planner: It may be replaced between steps, for a new goal or calibration.
        seed: With the observation's run and stamp, this fixes a step's random draws.

    Attributes:
        estimator: Gives the state to plan from, if the task has a sensor.
    """

    def __init__(self, planner: Planner, seed: int = 0) -> None:
        self._planner = planner
        self.estimator = Estimator(planner.predictor)
        self._seed = seed
        self._period = planner.predictor.system.spec.period
        self._history = History(self._period)
        self._planned_world: World | None = None
        example = example_observation(planner.predictor)
        rng = np.random.default_rng(0)
        self._plan = planner.plan(example.state, rng, planner.plan(example.state, rng))

    @property
    def planner(self) -> Planner:
        """The planner in use. The estimator takes the model of one that replaces it."""
        return self._planner

    @planner.setter
    def planner(self, planner: Planner) -> None:
        """Go on with another `planner`."""
        self._planner = planner
        self.estimator.use(planner.predictor)

    def __call__(self, now: Observation) -> Array:
        """The actions (T, m) that are planned from `now`."""
        return self.plan(now).actions

    def plan(self, now: Observation) -> Plan:
        """The whole plan from `now`. A repeat, in the same world, gets the same plan again."""
        now = self.estimator.estimate(now)
        is_new = self._history.add(now)
        if is_new or now.world is not self._planned_world:
            follows = is_new and len(self._history) > 1 and self._planned_world is not None
            previous = self._plan if follows else None
            rng = step_rng(self._seed, Stream.PLANNER, now, self._period)
            self._planned_world = None  # so that after an error, the last plan is not used again
            self._plan = self.planner.plan(now.state, rng, previous, now.applied, now.world)
            if not self.estimator.is_settled:
                self._plan = replace(self._plan, safe=False)
            self._planned_world = now.world
        return self._plan
