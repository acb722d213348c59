"""A wheeled body in the plane: late commands, limited motors, tyres that slip, and odometry."""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, clamp, kernel, wrapped

TICK = 0.005  # seconds
PERIOD = 0.1  # seconds from one command to the next
STATE = ("x", "y", "heading", "speed", "sideways", "turn")
DIFFERENTIAL, OMNIDIRECTIONAL, ACKERMANN = range(3)

WHEELBASE = 0.28  # m
_HALF_TRACK = 0.18  # m
_MOTOR_LAG = 0.08  # s
_SERVO_LAG = 0.15  # s
_SERVO_RATE = 1.0  # rad/s
_TYRE_LAG = 0.03  # s in which a tyre with grip to spare takes up its slip
_SPIN_ARM = 0.15  # m; spinning up at 1 rad/s² takes this much of the grip
_PATCH = 2.0  # m over which the floor changes
_SPELL = 4.0  # s over which it changes under a robot at rest

# Odometry's errors, as standard deviations.
_SCALE = 0.01  # of the distance, as a share; it wanders
_VEER = 0.003  # rad/m; so does this
_WALK = 0.005  # m or rad, for the root of each metre or radian moved
_JITTER = 0.001  # m or rad, in each sample
_RATE_NOISE = 0.005, 0.015  # m/s or rad/s at rest, and the share of the motion that adds to it


class Physics(NamedTuple):
    """What differs between bases.

    Attributes:
        kind: DIFFERENTIAL, OMNIDIRECTIONAL or ACKERMANN.
        dead_time: Seconds until a command reaches the motors.
        acceleration: The most that a wheel's rim can do, in m/s².
        grip: The median radius of the friction circle, in m/s².
        grip_spread: The standard deviation of its logarithm.
        turn_gain: The mean share of the ideal turn rate that the body reaches.
        turn_spread: The standard deviation of that, as a share of it.
    """

    kind: int
    dead_time: float
    acceleration: float
    grip: float
    grip_spread: float
    turn_gain: float
    turn_spread: float


class PlanarBody:
    """A body with this `physics`, at rest at `pose`, whose odometry gives the states in `names`.

    Odometry starts at the true pose and drifts. It sees slip, as laser or visual odometry does.
    """

    def __init__(
        self, physics: Physics, names: tuple[str, ...], pose: Array, rng: np.random.Generator
    ) -> None:
        self._physics = physics
        self._axes = [STATE.index(name) for name in names]
        self._rng = rng
        self._true = np.concatenate([pose, np.zeros(3)])
        self._odometry = np.array(pose, float)
        self._motors = np.zeros(3)
        self._wandering = rng.normal(size=4)
        self._in_flight = np.zeros((round(physics.dead_time / TICK), 3))

    def halve_grip(self) -> None:
        """Give the floor half its grip from now on."""
        self._physics = self._physics._replace(grip=self._physics.grip / 2)

    def step(self, action: Array) -> tuple[Array, Array]:
        """Command `action` for a period: the true poses (k, 3) and odometry (k, d) at each tick."""
        ticks = round(PERIOD / TICK)
        command = action if len(action) == 3 else (action[0], 0.0, action[1])
        commands = np.concatenate([self._in_flight, np.full((ticks, 3), command)])
        self._in_flight = commands[ticks:]
        parts = self._true, self._odometry, self._motors, self._wandering
        noise = self._rng.normal(size=(ticks, 13))
        poses, states = _run(self._physics, *parts, commands[:ticks], noise)
        return poses, states[:, self._axes]


@kernel
def _run(
    physics: Physics,
    true: Array,
    odometry: Array,
    motors: Array,
    wandering: Array,
    commands: Array,
    noise: Array,
) -> tuple[Array, Array]:
    poses = np.empty((len(commands), 3))
    states = np.empty((len(commands), 6))
    for tick, command in enumerate(commands):
        renewed = TICK * (math.hypot(true[3], true[4]) / _PATCH + 1 / _SPELL)
        for i in range(len(wandering)):
            wandering[i] += math.sqrt(2 * renewed) * noise[tick, i] - renewed * wandering[i]
        ahead, left, turn = _drive(physics, motors, command)
        turn *= physics.turn_gain * (1 + physics.turn_spread * wandering[0])
        grip = physics.grip * math.exp(physics.grip_spread * wandering[1])
        _slide(true, ahead, left, turn, grip)
        poses[tick] = true[:3]
        _measure(true, odometry, wandering[2:], noise[tick, 4:], states[tick])
    return poses, states


@kernel
def _drive(physics: Physics, motors: Array, command: Array) -> tuple[float, float, float]:
    """Advance the `motors` by a tick, and return the twist that they would give with no slip."""
    ahead, left, turn = command
    limit = physics.acceleration
    if physics.kind == ACKERMANN:
        motors[0] += TICK * clamp((ahead - motors[0]) / _MOTOR_LAG, limit)
        motors[1] += TICK * clamp((turn - motors[1]) / _SERVO_LAG, _SERVO_RATE)
        return motors[0], 0.0, motors[0] * math.tan(motors[1]) / WHEELBASE
    rim = _HALF_TRACK * turn
    for i, wanted in enumerate((ahead - rim, ahead + rim, left)):
        motors[i] += TICK * clamp((wanted - motors[i]) / _MOTOR_LAG, limit)
    return (motors[0] + motors[1]) / 2, motors[2], (motors[1] - motors[0]) / (2 * _HALF_TRACK)


@kernel
def _slide(true: Array, ahead: float, left: float, turn: float, grip: float) -> None:
    """Pull the body towards the wheels' twist. Speeding up, cornering and spinning share `grip`."""
    slip = ahead - true[3], left - true[4], turn - true[5]
    needed = math.sqrt(slip[0] ** 2 + slip[1] ** 2 + (_SPIN_ARM * slip[2]) ** 2) / _TYRE_LAG
    share = TICK / _TYRE_LAG * grip / max(needed, grip)
    for i in range(3):
        true[3 + i] += share * slip[i]
    angle = TICK * true[5]
    _move(true, TICK * true[3], TICK * true[4], angle)
    cos, sin = math.cos(angle), math.sin(angle)
    true[3], true[4] = cos * true[3] + sin * true[4], cos * true[4] - sin * true[3]


@kernel
def _move(pose: Array, ahead: float, left: float, angle: float) -> None:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    pose[0] += cos * ahead - sin * left
    pose[1] += sin * ahead + cos * left
    pose[2] = wrapped(pose[2] + angle)


@kernel
def _measure(true: Array, odometry: Array, biases: Array, noise: Array, state: Array) -> None:
    """Advance the `odometry` by a tick, and fill `state` with what it reports."""
    speed = math.hypot(true[3], true[4])
    motion = speed + _HALF_TRACK * abs(true[5])
    walk = _WALK * math.sqrt(TICK * motion)
    seconds = TICK * (1 + _SCALE * biases[0])
    ahead = seconds * true[3] + walk * noise[0]
    left = seconds * true[4] + walk * noise[1]
    angle = seconds * true[5] + walk * noise[2] + TICK * speed * _VEER * biases[1]
    _move(odometry, ahead, left, angle)
    for i in range(3):
        state[i] = odometry[i] + _JITTER * noise[3 + i]
        state[3 + i] = true[3 + i] + (_RATE_NOISE[0] + _RATE_NOISE[1] * motion) * noise[6 + i]
    state[2] = wrapped(state[2])
