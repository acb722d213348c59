"""The plant's equations, compiled, so that the cap can be tuned on very many flights.

No reported flight is the twin's. It draws the plant's own courses and noise.
"""

from typing import NamedTuple

import numpy as np

from benchmarks._flights.cap import Cap, capped_setpoint
from benchmarks._flights.cases import COURSES
from capture_ros.arrays import Array, borrowing, kernel
from capture_ros.robots.lqr_quadrotor.system import GRAVITY
from capture_ros.robots.quadrotor.course import draw_course
from capture_ros.robots.quadrotor.plant import WAYPOINT_RADIUS
from capture_ros.robots.quadrotor.vehicle import MIXER, TICK, Vehicle
from capture_ros.runtime.seeds import Stream
from capture_ros.tasks import load_task

_TICKS = 5  # in a period
_STEPS = 400  # after which a flight counts as lost


class Build(NamedTuple):
    """A `Vehicle` and its radius, as a kernel takes them."""

    mass: float
    inertia: Array
    gain: Array
    hover_thrust: float
    max_thrust: float
    lag_share: float
    radius: float

    @classmethod
    def of(cls, vehicle: Vehicle) -> "Build":
        """The build of a `vehicle`, which has the demo's radius."""
        radius = load_task("quadrotor").spec.radius
        return cls(*(getattr(vehicle, name) for name in cls._fields[:-1]), radius)


class Flight(NamedTuple):
    """One episode's draws.

    Attributes:
        waypoints: (legs + 1, 3).
        solids: (m, 7). Each obstacle as a box's centre and half-sides, and a radius to grow it by.
        noise: (steps, 1 + ticks, 12). The sensor's errors: the navigator's, then the controller's.
    """

    waypoints: Array
    solids: Array
    noise: Array


def draw(course: str, seed: int, episodes: int) -> list[Flight]:
    """The first `episodes` that the plant draws from a `seed`, for a `course` of `COURSES`."""
    spec = load_task("quadrotor").spec
    flights = []
    for episode in range(episodes):
        rng = np.random.default_rng([seed, Stream.PLANT, episode])
        waypoints, obstacles = draw_course(rng, COURSES[course])
        solids = np.zeros((len(obstacles), 7))
        for solid, obstacle in zip(solids, obstacles, strict=True):
            if obstacle.box:
                lower, upper = np.reshape(obstacle.box, (2, 3))
                solid[:6] = *(lower + upper) / 2, *(upper - lower) / 2
            else:
                solid[[0, 1, 2, 6]] = obstacle.sphere
        noise = spec.noise_levels * rng.normal(size=(_STEPS, 1 + _TICKS, 12))
        flights.append(Flight(waypoints, solids, noise))
    return flights


@borrowing
def tick(build: Build, state: Array, thrusts: Array, setpoint: Array, noise: Array) -> None:
    """Advance a `state` (12,) and the rotors' `thrusts` (4,) in place, as `Rig.tick` does."""
    lift = torque_x = torque_y = torque_z = 0.0
    for rotor in range(4):
        wanted = build.hover_thrust
        for axis in range(12):
            error = state[axis] + noise[axis] - (setpoint[axis] if axis < 3 else 0.0)
            wanted -= build.gain[rotor, axis] * error
        command = min(max(wanted, 0.0), build.max_thrust)
        thrusts[rotor] = thrust = command + build.lag_share * (thrusts[rotor] - command)
        lift += thrust / build.mass
        torque_x += MIXER[1, rotor] * thrust
        torque_y += MIXER[2, rotor] * thrust
        torque_z += MIXER[3, rotor] * thrust
    sin_roll, cos_roll = np.sin(state[6]), np.cos(state[6])
    sin_pitch, cos_pitch = np.sin(state[7]), np.cos(state[7])
    sin_yaw, cos_yaw = np.sin(state[8]), np.cos(state[8])
    state[3] += TICK * lift * (cos_yaw * sin_pitch * cos_roll + sin_yaw * sin_roll)
    state[4] += TICK * lift * (sin_yaw * sin_pitch * cos_roll - cos_yaw * sin_roll)
    state[5] += TICK * (lift * cos_pitch * cos_roll - GRAVITY)
    for axis in range(3):
        state[axis] += TICK * state[3 + axis]
    p, q, r, inertia = state[9], state[10], state[11], build.inertia
    state[9] += TICK * (torque_x + (inertia[1] - inertia[2]) * q * r) / inertia[0]
    state[10] += TICK * (torque_y + (inertia[2] - inertia[0]) * r * p) / inertia[1]
    state[11] += TICK * (torque_z + (inertia[0] - inertia[1]) * p * q) / inertia[2]
    p, q, r = state[9], state[10], state[11]
    yaw_rate = (q * sin_roll + r * cos_roll) / cos_pitch
    state[6] += TICK * (p + yaw_rate * sin_pitch)
    state[7] += TICK * (q * cos_roll - r * sin_roll)
    state[8] += TICK * yaw_rate


@borrowing
def gap(state: Array, solids: Array) -> float:
    """From the position in a `state` to the floor or the nearest of the `solids`."""
    least = state[2]
    for row in range(len(solids)):
        square = 0.0
        for axis in range(3):
            square += max(abs(state[axis] - solids[row, axis]) - solids[row, 3 + axis], 0.0) ** 2
        least = min(least, np.sqrt(square) - solids[row, 6])
    return least


@kernel
def steps_to_finish(cap: Cap, build: Build, flight: Flight) -> float:
    """How many periods a `flight` takes under a `cap`; infinity if it crashes or is lost."""
    state, thrusts = np.zeros(12), np.full(4, build.hover_thrust)
    state[:3] = flight.waypoints[0]
    waypoints = flight.waypoints[1:]
    free = 0.0  # how far it can go before a crash need be looked for again
    for step in range(_STEPS):
        setpoint = capped_setpoint(cap, state + flight.noise[step, 0], waypoints)
        for row in range(1, 1 + _TICKS):
            tick(build, state, thrusts, setpoint, flight.noise[step, row])
            free -= TICK * np.sqrt(state[3] ** 2 + state[4] ** 2 + state[5] ** 2)
            if not free > 0:
                free = gap(state, flight.solids) - build.radius
                if not free > 0:
                    return np.inf
        if ((state[:3] - waypoints[0]) ** 2).sum() <= WAYPOINT_RADIUS**2:
            waypoints = waypoints[1:]
            if not len(waypoints):
                return step + 1
    return np.inf
