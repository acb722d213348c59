"""A case's cost as the peers find it, written once for `xp`: jax.numpy or torch.

The samples are the last axis. No particle is kept, and no mean but the last.
"""

from abc import ABC, abstractmethod
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from benchmarks._planners.array_models import prepared
from benchmarks._planners.cases import CALIBRATED_STEPS, EFFORT, SMOOTHNESS, Case, Moment
from capture_ros.arrays import Array
from capture_ros.regions.contraction import contraction
from capture_ros.regions.noise import noise_draws


class Rollout(ABC):
    """The cost of n action sequences of a `case`, in `xp`: work before, in and after the loop."""

    def __init__(self, xp: Any, case: Case) -> None:
        self.xp = xp
        self.case = case
        controls = case.planner.problem.controls
        self._rest = self.constant(controls.rest[:, None])
        self._per_half_range = self.constant(2 / (controls.upper - controls.lower)[:, None])

    def constant(self, values: Any) -> Any:
        """`values` in single precision."""
        return self.xp.asarray(np.array(values, np.float32))

    @abstractmethod
    def start(self, moment: Moment) -> Array:
        """What is known at a `moment`, as one vector. It begins with the last action."""

    @abstractmethod
    def before(self, start: Any, actions: Any) -> tuple[Any, tuple[Any, ...]]:
        """The first carry, and the steps' inputs (T, …), from `start` and `actions` (T, m, n)."""

    @abstractmethod
    def step(self, carry: Any, inputs: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """The next `carry`, and any outputs to keep, from one step's `inputs`."""

    @abstractmethod
    def after(self, start: Any, carry: Any, inputs: Any, outputs: Any) -> Any:
        """The path's cost (n,), from the `start`, last `carry`, and all `inputs` and `outputs`."""

    def action_costs(self, start: Any, actions: Any) -> Any:
        """The effort and smoothness (n,) of `actions` (T, m, n), from a `start`."""
        xp, (steps, size, samples) = self.xp, actions.shape
        last = xp.broadcast_to(start[None, :size, None], (1, size, samples))
        changes = actions - xp.concatenate([last, actions[:-1]])
        efforts = actions - self._rest
        squares = EFFORT * efforts * efforts + SMOOTHNESS * changes * changes
        return (squares * self._per_half_range**2).sum(axis=(0, 1)) / steps


class ParticleRollout(Rollout):
    """Steps L particles for each sample of a `case` in `xp`, and contracts them as we do.

    The `layout` of a cloud is "states", a tuple of d arrays (L, n), or "stacked", one array.
    """

    def __init__(self, xp: Any, case: Case, layout: str = "states") -> None:
        super().__init__(xp, case)
        self._layout = layout
        _, steps, particles = case.size
        self._noise = self.constant(noise_draws(particles, steps, case.robot.noise)[..., None])
        is_late = np.arange(steps) >= CALIBRATED_STEPS
        self._pulls = self.constant(contraction(CALIBRATED_STEPS) * is_late)
        parameters = case.planner.predictor.system.model.parameters
        self._values = {name: float(one.value) for name, one in parameters.items()}
        goal = case.robot.goal
        self._goal = list(zip(case.task.spec.axes(goal).tolist(), goal.values(), strict=True))

    def start(self, moment: Moment) -> Array:
        """The last action and the state at a `moment`."""
        return np.concatenate([moment.previous.action, moment.state]).astype(np.float32)

    def before(self, start: Any, actions: Any) -> tuple[Any, tuple[Any, ...]]:
        """A cloud at the `start` and no cost; and each step's noise, pull and `actions`."""
        xp, (_, size, samples) = self.xp, actions.shape
        shape = (len(start) - size, self.case.size.particles, samples)
        cloud = start[size:, None, None] + xp.zeros(shape)
        columns = prepared(self.case.robot.step, xp, [actions[:, axis] for axis in range(size)])
        # A step charges for the cloud that it starts from, so the start's own charge is taken off.
        total = xp.zeros(samples) - self._distance(start[size:])
        carry = cloud if self._layout == "stacked" else tuple(cloud), total
        return carry, (self._noise, self._pulls, *columns)

    def step(self, carry: Any, inputs: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """Charge for the mean of the `carry`'s cloud, contract it, and move it under the `inputs`.

        With the mean taken after the move, XLA would work the move out twice.
        """
        cloud, means = self._moved(carry[0], inputs)
        return (cloud, carry[1] + self._distance(means)), ()

    def _moved(self, cloud: Any, inputs: tuple[Any, ...]) -> tuple[Any, Any]:
        """The next cloud, and this one's means."""
        xp, (noise, pull, *action) = self.xp, inputs
        if self._layout == "stacked":
            means = cloud.mean(axis=1)
            cloud = (1 - pull) * cloud + (pull * means)[:, None]
        else:
            means = [state.mean(axis=0) for state in cloud]
            pairs = zip(cloud, means, strict=True)
            cloud = [(1 - pull) * state + pull * mean for state, mean in pairs]
        cloud = self.case.robot.step(xp, tuple(cloud), action, tuple(noise), **self._values)
        return xp.stack(cloud) if self._layout == "stacked" else cloud, means

    def after(self, start: Any, carry: Any, inputs: Any, outputs: Any) -> Any:
        """The mean distance, from the `carry`, whatever the `start`, `inputs` and `outputs`."""
        cloud, total = carry
        means = {axis: cloud[axis].mean(axis=0) for axis, _ in self._goal}
        return (total + self._distance(means)) / self.case.size.steps

    def _distance(self, means: Any) -> Any:
        return self.xp.sqrt(reduce(add, [(means[axis] - value) ** 2 for axis, value in self._goal]))
