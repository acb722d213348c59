"""The simulated bases, each with its task."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from benchmarks._barn.planar import (
    ACKERMANN,
    DIFFERENTIAL,
    OMNIDIRECTIONAL,
    PERIOD,
    STATE,
    WHEELBASE,
    Physics,
    PlanarBody,
)
from capture_ros.arrays import Array
from capture_ros.tasks import Task, load_task

_KEYS = {"state", "action", "angles", "period", "configuration", "pose", "footprint", "controls"}


class Body(Protocol):
    """A simulated robot on an empty floor."""

    def step(self, action: Array) -> tuple[Array, Array]:
        """Command `action` for a period: evenly spaced true poses (k, 3), and odometry (j, d)."""

    def halve_grip(self) -> None:
        """Give the floor half its grip from now on."""


@dataclass(frozen=True)
class Base:
    """A kind of robot.

    Attributes:
        mapping: The keys of its task.
        body: Makes one at rest, from a pose and a random generator.
        wheelbase: Metres between its axles, if its last action is a steering angle.
    """

    mapping: dict[str, Any]
    body: Callable[[Array, np.random.Generator], Body]
    wheelbase: float | None = None

    @cached_property
    def task(self) -> Task:
        """Its task, loaded."""
        return load_task(self.mapping)

    @cached_property
    def limits(self) -> Array:
        """The lowest and the highest value of each action: (2, m)."""
        return np.array([self.mapping["controls"][name] for name in self.mapping["action"]]).T


def _planar(top_speed: float, physics: Physics) -> Base:
    controls = {"drive": (-top_speed / 2, top_speed), "strafe": (-1.0, 1.0), "steer": (-2.0, 2.0)}
    state = STATE
    front, back, wheelbase = 0.21, -0.21, None
    if physics.kind != OMNIDIRECTIONAL:
        del controls["strafe"]
        state = tuple(name for name in STATE if name != "sideways")
    if physics.kind == ACKERMANN:
        controls["steer"] = (-0.45, 0.45)  # a turning radius of 0.61 m
        front, back, wheelbase = 0.35, -0.07, WHEELBASE  # about the rear axle
    mapping = {
        "state": state,
        "action": tuple(controls),
        "angles": ["heading"],
        "period": PERIOD,
        "configuration": ["x", "y"],
        "pose": ["x", "y", "heading"],
        "footprint": [[front, 0.165], [back, 0.165], [back, -0.165], [front, -0.165]],
        "controls": controls,
    }
    return Base(mapping, partial(PlanarBody, physics, state), wheelbase)


class _BulletBody:
    """A built-in PyBullet robot, whose odometry comes once a period."""

    def __init__(self, name: str, pose: Array, rng: np.random.Generator) -> None:
        self._plant = load_task(name).plant()
        self._plant.place(pose, rng)

    def step(self, action: Array) -> tuple[Array, Array]:
        state = self._plant.step(action)
        return self._plant.swept, state[None]

    def halve_grip(self) -> None:
        self._plant.drifted = ("grip",)


def _built_in(name: str, wheelbase: float | None = None) -> Base:
    mapping = load_task(name).spec.model_dump(include=_KEYS)
    return Base(mapping, partial(_BulletBody, name), wheelbase)


PLANAR = {
    "nimble": _planar(2.0, Physics(DIFFERENTIAL, 0.1, 4.0, 5.0, 0.15, 0.8, 0.05)),
    "heavy": _planar(1.5, Physics(DIFFERENTIAL, 0.3, 0.8, 5.0, 0.1, 0.95, 0.03)),
    "icy": _planar(2.0, Physics(DIFFERENTIAL, 0.2, 3.0, 1.0, 0.35, 0.5, 0.15)),
    "omni": _planar(1.5, Physics(OMNIDIRECTIONAL, 0.15, 2.0, 2.5, 0.2, 0.9, 0.05)),
    "car": _planar(2.0, Physics(ACKERMANN, 0.12, 2.5, 4.0, 0.15, 0.95, 0.03)),
}
# Nothing of ours was tuned on these.
HELD_OUT = {
    **{
        name: _built_in(name) for name in ("rover-nimble", "rover-heavy", "rover-icy", "rover-omni")
    },
    "rover-car": _built_in("rover-car", 0.28),
}
BASES = PLANAR | HELD_OUT
