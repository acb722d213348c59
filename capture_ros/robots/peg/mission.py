"""Steering the peg into the hole."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.planning import Controls, CostTerm, Encounter, Problem, Rollouts
from capture_ros.regions.forecast import Forecast
from capture_ros.robots.peg.contacts import FREE, TWO_POINT
from capture_ros.robots.peg.parts import (
    FORCE,
    HOLE_DEPTH,
    HOLE_RADIUS,
    PEG_LENGTH,
    PEG_RADIUS,
    PUSH_LIMIT,
    SEATED_HEIGHT,
    THETA,
    Z,
)
from capture_ros.robots.peg.seating import SEATING_TERMS
from capture_ros.tasks.mission import Mission
from capture_ros.tasks.task import Task

_FORCE_LIMIT = 10.0  # N; rollouts pay for what they exceed it by
_CLEARANCE = 2 * (HOLE_RADIUS - PEG_RADIUS)
_WEDGING_TILT = np.radians(2.5)  # about the relative clearance over steel's friction
_GOAL_TOLERANCE = 0.001  # m


class PegMission(Mission):
    """Seat the peg of `task`, or bring it to the pose `goal`, [x, z, theta].

    Raises:
        InputError: The goal is infeasible.
    """

    def __init__(self, task: Task, goal: Array | None = None) -> None:
        if goal is not None and task.space.locate(goal[None]).kinds[0] < 0:
            raise InputError(f"the goal {goal.tolist()} puts the peg through the block")
        self._goal = np.zeros(3) if goal is None else goal
        self._inserting = self._goal[Z] < HOLE_DEPTH
        terms: dict[str, CostTerm] = {"progress": self._progress, "aim": self._aim}
        terms |= {"force": _force, "effort": _effort}
        seating = self._goal[Z] <= SEATED_HEIGHT
        terms |= {name: term if seating else _nothing for name, term in SEATING_TERMS.items()}
        self.problem = Problem(Controls(-PUSH_LIMIT, PUSH_LIMIT), terms, [_wedging], self.remaining)

    def _distance(self, x: Array, z: Array, theta: Array) -> Array:
        """The L1 distance to the goal, with a turn counted at the peg's far end."""
        goal_x, goal_z, goal_theta = self._goal.tolist()
        return abs(x - goal_x) + abs(z - goal_z) + PEG_LENGTH * abs(theta - goal_theta)

    def remaining(self, state: Array) -> float:
        """The distance from `state` (7,) to the goal, in metres."""
        return float(self._distance(*state[:3]))

    def arrived(self, state: Array) -> bool:
        """Whether the peg in `state` (7,) is seated, or within a millimetre of another goal."""
        seated = max(state[Z], self._goal[Z]) <= SEATED_HEIGHT
        return bool(seated or self.remaining(state) <= _GOAL_TOLERANCE)

    def figures(self, states: Array) -> dict[str, float]:
        """The peak contact force in `states` (n, 7), in newtons."""
        return {"peak_force": float(states[:, FORCE].max())}

    def _progress(self, rollouts: Rollouts) -> Array:
        """The particles' mean distance, so that a plan gains from each one that drops in."""
        particles = rollouts.forecast.particles
        return self._distance(*particles[:, :3].swapaxes(0, 1)).mean(axis=(0, 1))

    def _aim(self, rollouts: Rollouts) -> Array:
        """How far the hole's axis is outside each region above the mouth, from 0 to 1."""
        path = rollouts.forecast.path[1:, :3]
        regions = rollouts.regions
        on_axis = path * np.array([[0], [1], [0]], dtype=path.dtype)
        scores = regions.scores(on_axis)
        thresholds = regions.calibration.thresholds[regions.groups(FREE)]
        outside = np.where(np.isinf(thresholds), 1.0, scores / (scores + thresholds + 1e-9))
        above_mouth = path[:, Z] > HOLE_DEPTH - _CLEARANCE
        return (outside * above_mouth).mean(axis=0) * self._inserting


def _wedging(forecast: Forecast) -> Encounter:
    """The nearest two-point contact that is tilted enough to wedge, just inside the mouth."""
    pose = forecast.path[1:, :3]
    theta = pose[:, THETA]
    tilt = np.maximum(np.abs(theta), _WEDGING_TILT)
    side = np.where(theta < 0, -1, 1)
    cos = np.cos(tilt)
    x = PEG_RADIUS * cos - HOLE_RADIUS
    z = HOLE_DEPTH - ((HOLE_RADIUS - x) * cos - PEG_RADIUS) / np.sin(tilt)
    points = np.stack([side * x, z, side * tilt], axis=1)
    dx, dz, dtheta = (points - pose).swapaxes(0, 1)
    distance = np.sqrt(dx**2 + dz**2 + (PEG_LENGTH * dtheta) ** 2)
    return Encounter(distance.astype(np.float32) + np.float32(1e-9), points, TWO_POINT)


def _nothing(rollouts: Rollouts) -> Array:
    """Stands for a term that this goal has no use for, whose weight is still a parameter."""
    return np.zeros(rollouts.controls.shape[2])


def _force(rollouts: Rollouts) -> Array:
    """The particles' mean excess over the force limit, in newtons."""
    return np.maximum(rollouts.forecast.particles[:, FORCE] - _FORCE_LIMIT, 0).mean(axis=(0, 1))


def _effort(rollouts: Rollouts) -> Array:
    """The mean square of the actions, as fractions of their limits."""
    return ((rollouts.controls / PUSH_LIMIT[:, None].astype(np.float32)) ** 2).mean(axis=(0, 1))
