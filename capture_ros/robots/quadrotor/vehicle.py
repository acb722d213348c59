"""A quadrotor's build, and the controller that is designed for it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.lqr_quadrotor.system import GRAVITY, INERTIA, MASS
from capture_ros.robots.rotors import hover_model, mixer
from capture_ros.sim.control import lqr_gain

TICK = 0.01  # s
MIXER = mixer(0.108, 0.02)
_MAX_THRUST = MASS * GRAVITY / 2  # N, of each of the demo's rotors
# Bryson's rule: the sizes of the states, and of the thrust and torques, that cost alike.
_STATE_SCALES = np.array([0.5, 0.5, 0.5, 2, 2, 1, 0.5, 0.5, 0.5, 3, 3, 3])
_INPUT_SCALES = np.array([3, 0.05, 0.05, 0.02])  # for the demo's rotors


@dataclass(frozen=True, eq=False)
class Vehicle:
    """By default, the demo's.

    Attributes:
        mass: In kilograms.
        inertia: The principal moments (3,), in kg m².
        max_thrust: Of each rotor, in newtons.
        motor_lag: The time constant of a rotor's thrust, in seconds. The controller ignores it.
    """

    mass: float = MASS
    inertia: Array = field(default_factory=INERTIA.copy)
    max_thrust: float = _MAX_THRUST
    motor_lag: float = 0.0

    @property
    def hover_thrust(self) -> float:
        """Of each rotor, in newtons."""
        return self.mass * GRAVITY / 4

    @property
    def lag_share(self) -> float:
        """How much of the gap between a rotor's thrust and its command is left after a TICK."""
        return float(np.exp(-TICK / self.motor_lag)) if self.motor_lag else 0.0

    @cached_property
    def gain(self) -> Array:
        """From the state's error to the changes in the rotors' thrusts: (4, 12)."""
        model = hover_model(self.mass, self.inertia, GRAVITY)
        input_scales = _INPUT_SCALES * (self.max_thrust / _MAX_THRUST)
        gain = lqr_gain(*model, TICK, np.diag(_STATE_SCALES**-2), np.diag(input_scales**-2))
        return np.linalg.solve(MIXER, gain)


DEMO_VEHICLE = Vehicle()
