"""MPPI for a base, on its fitted model. Actions are relative to the stop."""

import math
from collections.abc import Callable

import numpy as np

from capture_ros.arrays import Array, single
from capture_ros.planning.controls import Controls
from capture_ros.planning.sampling import sample_controls
from capture_ros.planning.settings import PlannerSettings
from capture_ros.planning.weights import weighted_means

_FRESH_SHARE = 0.3  # of the samples, which owe nothing to the last plan
_ROUNDS = 2
_CHANGE = 3.0  # the cost of a change across an action's whole range
_FIRST_CHANGE = 5.0  # times that, for the only one that is carried out

Rollout = Callable[[Array], tuple[Array, Array]]
"""Gives the paths (T + 1, 6, n) and the costs (n,) of actions (T, m, n)."""


class Pilot:
    """Improves one plan from period to period.

    Args:
        bounds: (2, m). The least and the most of each action.
        steps: A plan's length.
        step: Seconds for which each of its actions holds.
        samples: Rollouts for each plan, over all its rounds.
        rng: The source of every draw.

    Attributes:
        path: (T + 1, 6). The last plan's, from the robot's place.
    """

    def __init__(
        self, bounds: Array, steps: int, step: float, samples: int, rng: np.random.Generator
    ) -> None:
        self._controls = Controls(*bounds)
        self._settings = PlannerSettings(samples=max(samples // _ROUNDS, 8))
        self._times = step * np.arange(steps)
        self._change_costs = _CHANGE / (np.ptp(bounds, axis=0) + 1e-9) ** 2
        self._rng = rng
        self._plan = np.zeros((steps, bounds.shape[1]), np.float32)
        self._planned = -math.inf
        self.path = np.zeros((1, 6))

    def plan(self, time: float, rollout: Rollout) -> Array:
        """The action (m,) to take at `time`, by the costs of `rollout`."""
        times = self._times + min(max(time - self._planned, 0), self._times[-1])
        plan = single(np.transpose([np.interp(times, self._times, one) for one in self._plan.T]))
        last = self._plan[0]
        for _ in range(_ROUNDS):
            samples = sample_controls(
                self._controls, self._settings, np.empty(0), plan, 0 * plan, self._rng
            )
            fresh = int(_FRESH_SHARE * samples.shape[2])
            first = (samples.shape[2] - fresh) // 2
            samples[..., first : first + fresh] = self._manoeuvres(plan, fresh)
            costs = rollout(samples)[1] + self._roughness(samples, last)
            means, _ = weighted_means(samples, costs, np.ones(len(costs), bool), 0.0)
            paths, costs = rollout(means)
            best = (costs + self._roughness(means, last)).argmin()
            plan, self.path = means[..., best], paths[..., best]
        self._plan, self._planned = plan, time
        return plan[0].astype(float)

    def _roughness(self, actions: Array, last: Array) -> Array:
        """The cost (n,) of the changes in `actions` (T, m, n). No log holds such chatter."""
        later = np.square(actions[1:] - actions[:-1]).sum(axis=0)
        first = np.square(actions[0] - last[:, None])
        return self._change_costs @ (later + _FIRST_CHANGE * first)

    def _manoeuvres(self, plan: Array, count: int) -> Array:
        """Sequences (T, m, `count`) of three held actions. Half keep one part of the `plan`."""
        rng = self._rng
        steps, size = plan.shape
        shares = (
            rng.uniform(-1, 1.3, (3, size, count)).clip(max=1) * rng.random((3, 1, count)) ** 0.5
        )
        shares[:, 1:] = rng.uniform(-1.2, 1.2, (3, size - 1, count)).clip(-1, 1)
        actions = np.abs(shares) * np.where(
            shares < 0, self._controls.lower[:, None], self._controls.upper[:, None]
        )
        switches = np.sort(steps * rng.random((2, count)) ** 1.5, axis=0)
        part = (np.arange(steps)[:, None, None] > switches).sum(axis=1)[:, None]
        held = np.take_along_axis(actions, part, axis=0)
        return np.where(part == rng.integers(-2, 3, count), plan[..., None], held)
