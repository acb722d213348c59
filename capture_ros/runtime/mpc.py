"""The planner as a controller."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.planning import Plan, Planner
from capture_ros.runtime.history import History
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.regions import example_observation
from capture_ros.runtime.seeds import Stream, step_rng


class MpcController:
    """Plans from each observation, around its world, warm-started from the last plan.

    It loads the planner's kernels when it is made, so that the first step is not late.

    Args:
        planner: It may be replaced between steps, for a new goal or calibration.
        seed: With the observation's run and stamp, this fixes a step's random draws.
    """

    def __init__(self, planner: Planner, seed: int = 0) -> None:
        self.planner = planner
        self._seed = seed
        self._period = planner.predictor.system.spec.period
        self._history = History(self._period)
        example = example_observation(planner.predictor)
        rng = np.random.default_rng(0)
        self._plan = planner.plan(example.state, rng, planner.plan(example.state, rng))

    def __call__(self, now: Observation) -> Array:
        """The actions (T, m) that are planned from `now`."""
        return self.plan(now).actions

    def plan(self, now: Observation) -> Plan:
        """The whole plan from `now`. An observation that is repeated gets the same plan again."""
        if self._history.add(now):
            previous = self._plan if len(self._history) > 1 else None
            rng = step_rng(self._seed, Stream.PLANNER, now, self._period)
            try:
                self._plan = self.planner.plan(now.state, rng, previous, now.applied, now.world)
            except BaseException:  # or a repeat of `now` would get the plan for another state
                self._history = History(self._period)
                raise
        return self._plan
