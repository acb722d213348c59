"""The true rovers: their drivers, their tyres and their floors."""

import math
from collections import deque
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.robots.rover.joystick import drive_about
from capture_ros.robots.rover.odometry import Odometry
from capture_ros.robots.rover.rig import GRAVITY, TICK, Rig, Wheel
from capture_ros.sim.wheeled import WheeledPlant
from capture_ros.tasks.task import Task

_PATCH_SECONDS = 1.0  # over which the floor and the tyres change
_WHEEL_SPREAD = 0.25  # of one wheel's grip about the floor's, as a share of the floor's spread
_TYRE_SPREAD = 0.01  # of each rim's speed
_EXPLORATION_SECONDS = 200


def _corners(x: float, y: float) -> list[tuple[float, float]]:
    return [(x, y), (x, -y), (-x, y), (-x, -y)]


class Rover(WheeledPlant):
    """A rover with the period and the controls of `task`. A subclass gives its build.

    Its driver takes each command after a dead time, and ramps each wheel to the speed that would
    give the commanded twist without slip. The drift `grip` halves the friction.

    Attributes:
        mass: Of the chassis, in kg.
        dead_time: In seconds.
        acceleration: Of a wheel's rim, in m/s².
        grip: The floor's median, in m/s².
        grip_spread: The standard deviation of its logarithm.
    """

    drifts = ("grip",)
    wheels: tuple[Wheel, ...]
    mass: float
    dead_time: float
    acceleration: float
    grip: float
    grip_spread: float

    def __init__(self, task: Task) -> None:
        spec = task.spec
        self._period = spec.period
        self._lower, self._upper = np.array([spec.controls[name] for name in spec.action]).T
        driven = [wheel for wheel in self.wheels if wheel.kind != "caster"]
        self._x, self._y, self._angles = np.array([(w.x, w.y, w.angle) for w in driven]).T

    def place(self, pose: ArrayLike, rng: np.random.Generator) -> Array:
        """Start a run at rest at `pose` (3,), with noise from `rng`, and return the state (6,)."""
        start = checked(pose, ("x", "y", "heading"), "the rover's pose")
        self._rng = rng
        self._rig = Rig(self.mass, self.wheels, 2 * self.acceleration, start)
        self._odometry = Odometry(start, rng)
        self._patch = rng.normal(size=(3, len(self._x)))
        return self.halt(start)

    def halt(self, pose: Array) -> Array:
        """Put the robot back at `pose` (3,), at rest, as a bump does. Return the state (6,)."""
        self._rig.place(pose)
        self._rims = np.zeros(len(self._x))
        self._in_flight = deque([self.safe_action()] * round(self.dead_time / TICK))
        self.swept = pose[None]
        self.velocity = np.zeros(3)
        return self._odometry.read(pose, self.velocity)

    def follow(self, actions: Array) -> Array:
        """Command `actions` (k, m) in turn, for one period in all, and return the state (6,)."""
        actions = np.clip(actions, self._lower, self._upper)
        ticks = round(self._period / TICK)
        tyres = self._roll_on()
        poses = []
        for tick in range(ticks):
            self._in_flight.append(actions[tick * len(actions) // ticks])
            wanted, angles = self._targets(self._in_flight.popleft())
            change = wanted - self._rims
            # All wheels reach their speeds together, so that a ramp keeps to one arc.
            self._rims += change / max(1, np.abs(change).max() / (self.acceleration * TICK))
            poses.append(self._rig.tick(tyres * self._rims, angles))
        self.swept = np.array(poses)
        self.velocity = self._rig.velocity()
        return self._odometry.read(self.pose, self.velocity)

    def _roll_on(self) -> Array:
        """Draw the next period's floor, and return each tyre's gain."""
        kept = math.exp(-self._period / _PATCH_SECONDS)
        fresh = self._rng.normal(size=self._patch.shape)
        self._patch = kept * self._patch + math.sqrt(1 - kept**2) * fresh
        floor, wheels, tyres = self._patch
        grips = self.grip * np.exp(self.grip_spread * (floor[0] + _WHEEL_SPREAD * wheels))
        self._rig.set_friction(grips / GRAVITY * (0.5 if "grip" in self.drifted else 1))
        return 1 + _TYRE_SPREAD * tyres

    def _targets(self, action: Array) -> tuple[Array, list[float]]:
        """The speed of each driven rim, and the angle of each steered wheel."""
        speed, sideways, turn = self.twist(action)
        ahead = speed - turn * self._y
        aside = sideways + turn * self._x
        return ahead * np.cos(self._angles) + aside * np.sin(self._angles), []

    def twist(self, action: Array) -> Array:
        """The speed, sideways speed and turn of `action`: drive and steer."""
        return np.array([action[0], 0.0, action[1]])

    def safe_action(self) -> Array:
        """Stop."""
        return np.zeros(len(self._lower))

    def explore(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The odometry and the commands of a person's drive, drawn from `rng`."""
        start = self.reset(rng)
        person = drive_about(self._lower, self._upper, self._period, rng)
        actions = np.array([*islice(person, round(_EXPLORATION_SECONDS / self._period))])
        return np.array([start, *map(self.step, actions)]), actions


class Nimble(Rover):
    """A light skid-steer robot on a good floor."""

    wheels = tuple(Wheel(x, y) for x, y in _corners(0.08, 0.15))
    mass = 9.0
    dead_time = 0.08
    acceleration = 3.8
    grip = 5.5
    grip_spread = 0.15


class Heavy(Rover):
    """A laden robot on two wheels and two casters, which answers late and slowly."""

    wheels = (Wheel(0, 0.15), Wheel(0, -0.15), Wheel(0.17, 0, "caster"), Wheel(-0.17, 0, "caster"))
    mass = 60.0
    dead_time = 0.32
    acceleration = 0.85
    grip = 6.0
    grip_spread = 0.1


class Icy(Rover):
    """A long skid-steer robot on patchy ice."""

    wheels = tuple(Wheel(x, y) for x, y in _corners(0.14, 0.14))
    mass = 17.0
    dead_time = 0.19
    acceleration = 3.0
    grip = 1.1
    grip_spread = 0.33


class Omni(Rover):
    """A robot on four omni wheels, set in an X."""

    wheels = tuple(
        Wheel(x, y, "omni", -math.copysign(math.pi / 4, x * y)) for x, y in _corners(0.14, 0.11)
    )
    mass = 14.0
    dead_time = 0.14
    acceleration = 1.8
    grip = 3.8
    grip_spread = 0.2

    def twist(self, action: Array) -> Array:
        """The `action` itself: drive, strafe and steer."""
        return np.array(action, float)


class Car(Rover):
    """A car with Ackermann steering. Its odometry is of its centre, midway between the axles."""

    wheelbase = 0.28  # m
    _STEERING_RATE = 3.0  # rad/s
    wheels = tuple(
        Wheel(x, y, "steered" if x > 0 else "fixed") for x, y in _corners(wheelbase / 2, 0.13)
    )
    mass = 6.0
    dead_time = 0.13
    acceleration = 2.4
    grip = 4.5
    grip_spread = 0.15

    def halt(self, pose: Array) -> Array:
        """As any rover's, with the wheels straight at `pose`."""
        self._steering = 0.0
        return super().halt(pose)

    def twist(self, action: Array) -> Array:
        """The twist of `action`: the rear axle's speed, and the angle of the front wheels."""
        turn = action[0] * math.tan(action[1]) / self.wheelbase
        return np.array([action[0], turn * self.wheelbase / 2, turn])

    def _targets(self, action: Array) -> tuple[Array, list[float]]:
        reach = self._STEERING_RATE * TICK
        self._steering += min(max(action[1] - self._steering, -reach), reach)
        _, sideways, turn = self.twist(np.array([1.0, self._steering]))
        ahead = 1 - turn * self._y
        aside = sideways + turn * self._x
        return action[0] * np.hypot(ahead, aside), np.arctan2(aside, ahead)[:2].tolist()
