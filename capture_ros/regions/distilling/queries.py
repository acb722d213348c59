"""Choosing where to step the slow model. There are d states and m actions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.model import Inputs, ParticleModel
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

BATCH = 1000  # queries in one call of the slow model
_WALK = 4  # steps that follow on from a logged state
_HORIZON = 20
_MARGIN = 0.25  # of a state's range in the log
_ACTION_MARGIN = 0.1


class Steps(NamedTuple):
    """n single steps, each in the frame of its start's pose.

    Attributes:
        starts: (d, n).
        actions: (m, n).
        previous: (m, n). The actions before those.
        outcomes: (d, n).
    """

    starts: Array
    actions: Array
    previous: Array
    outcomes: Array

    @classmethod
    def logged(cls, system: System, windows: Windows) -> "Steps":
        """The first step of each of the `windows` of `system`."""
        windows = windows.first_steps()
        starts, actions, previous = system.local(windows.inputs)
        outcomes = system.pose.to_local(windows.outcomes[0], windows.inputs.starts)
        return cls(starts, actions[0], previous, outcomes)

    @classmethod
    def joined(cls, parts: "list[Steps]") -> "Steps":
        """All the `parts` as one."""
        return cls(*map(np.hstack, zip(*parts, strict=True)))

    @property
    def inputs(self) -> Inputs:
        """What a model takes, to predict the outcomes."""
        return Inputs(self.starts, self.actions[None], self.previous)

    @property
    def values(self) -> Array:
        """The starts, the actions and the previous actions: (d + 2 m, n)."""
        return np.vstack(self[:3])

    def changes(self, is_angle: Array) -> Array:
        """The outcomes less the starts (d, n), the short way where `is_angle` (d,)."""
        return wrap(self.outcomes - self.starts, is_angle[:, None])

    def finite(self) -> "Steps":
        """Those whose outcomes are numbers."""
        return self.take(np.flatnonzero(np.isfinite(self.outcomes).all(axis=0)))

    def take(self, selection: Array) -> "Steps":
        """The steps in `selection`: indices or a mask."""
        return Steps(*(field[:, selection] for field in self))


class Querier:
    """Steps the model of `system` around the `logged` steps, with noise from `rng`."""

    def __init__(self, system: System, logged: Steps, rng: np.random.Generator) -> None:
        self._system = system
        self._logged = logged
        self._rng = rng
        self._states = _range(logged.starts, _MARGIN)
        self._states[:, system.is_angle] = np.array([-np.inf, np.inf])[:, None, None]
        self._actions = _range(logged.actions, _ACTION_MARGIN)
        self._spread = logged.starts.std(axis=1, keepdims=True)

    def walks(self, batches: int) -> Iterator[Steps]:
        """So many `batches` of steps, which follow on for a while from states near the log's."""
        for index in range(batches):
            if index % _WALK == 0:
                starts, actions, previous = self._drawn(_WALK)
            steps = self._stepped(starts, actions[index % _WALK], previous)
            outcomes = self._system.pose.to_local(steps.outcomes, steps.outcomes)
            starts = np.where(self._usable(outcomes), outcomes, starts)
            previous = steps.actions
            yield steps.finite()

    def along(self, model: ParticleModel, batches: int) -> Iterator[Steps]:
        """So many `batches` of steps from where another `model`'s rollouts go, as a plan's will."""
        system = replace(self._system, model=model)
        samples = np.arange(BATCH)
        for _ in range(batches):
            inputs = self._drawn(_HORIZON + 1)
            path = Forecast.run(system, inputs, 1, 1, self._rng).path
            step = self._rng.integers(1, _HORIZON + 1, BATCH)
            step = np.where(self._rng.random(BATCH) < 0.5, step, 1 + step // 5)
            reached = path[step, :, samples].T.astype(np.float64)
            reached = system.pose.to_local(reached, reached)
            starts = np.where(self._usable(reached), reached, inputs.starts)
            actions, previous = (inputs.actions[at, :, samples].T for at in (step, step - 1))
            steps = self._stepped(starts, actions, previous)
            yield steps.finite()

    def _stepped(self, starts: Array, actions: Array, previous: Array) -> Steps:
        """A lone particle is one draw; or, for a model with a pattern of noise, its mean."""
        inputs = Inputs(*map(np.ascontiguousarray, (starts, actions[None], previous)))
        outcomes = Forecast.run(self._system, inputs, 1, 1, self._rng).particles[0, :, 0]
        return Steps(starts, actions, previous, outcomes.astype(np.float64))

    def _usable(self, states: Array) -> Array:
        """Whether each of `states` (d, n) is near the log's range, and feasible."""
        lower, upper = self._states
        usable = ((lower <= states) & (states <= upper)).all(axis=0)
        kinds = self._system.space.locate(states[self._system.axes].T[usable]).kinds
        usable[usable] = kinds != INFEASIBLE
        return np.asarray(usable)

    def _drawn(self, steps: int) -> Inputs:
        """Starts near logged ones, and actions that wander from theirs or from anywhere."""
        rng = self._rng
        system = self._system
        logged = self._logged.take(rng.integers(self._logged.starts.shape[1], size=BATCH))
        scatter = self._spread * rng.choice([0, 0.1, 0.4], BATCH)
        starts = rng.normal(logged.starts, scatter).clip(*self._states)
        stays = ~self._usable(starts) | (rng.random(BATCH) < 0.25)  # and so keeps any contact
        starts[system.axes] = np.where(stays, logged.starts[system.axes], starts[system.axes])
        lower, upper = self._actions
        unrest = (upper - lower) * rng.choice([0.02, 0.08, 0.2], BATCH)
        shape = logged.actions.shape
        action = np.where(
            rng.random(BATCH) < 0.25, rng.uniform(lower, upper, shape), logged.actions
        )
        actions = np.empty((steps, *shape))
        for step in range(steps):
            actions[step] = action = rng.normal(action, unrest).clip(lower, upper)
        # A query that does not know the previous action gives zeros.
        return Inputs(starts, actions, logged.previous * (rng.random(BATCH) < 0.7))


def _range(values: Array, margin: float) -> Array:
    """The least and the greatest (2, k, 1) of `values` (k, n), widened by a `margin` of that."""
    lower, upper = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    return np.array([lower - margin * (upper - lower), upper + margin * (upper - lower)])
