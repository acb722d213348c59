"""The approximate peg: one rigid body on springs, with frictional contact."""

import numpy as np
from numba import prange

from capture_ros.arrays import Array, clamp, kernel, squared_norm, threaded_kernel
from capture_ros.regions.contraction import contract
from capture_ros.regions.model import Inputs, Parameter, ParticleModel
from capture_ros.regions.noise import noise_pattern
from capture_ros.robots.peg.contacts import GAP, NORMAL, TANGENT, find_contacts
from capture_ros.robots.peg.parts import FORCE, PUSH_LIMIT
from capture_ros.tasks.task import Task

_SUBSTEPS = 4
_SOLVER_ITERATIONS = 4


class PegModel(ParticleModel):
    """A peg under impedance control, with the period of `task`.

    The defaults are wrong on purpose: a light body with no arm, soft and slippery.
    """

    parameters = {  # noqa: RUF012
        "stiffness": Parameter(300.0, 100.0, 1000.0),  # N/m
        "turn_stiffness": Parameter(3.0, 1.0, 10.0),  # Nm/rad
        "friction": Parameter(0.1, 0.0, 0.8),
        "mass_x": Parameter(3.0, 1.0, 20.0),  # kg
        "mass_z": Parameter(3.0, 1.0, 20.0),
        "inertia": Parameter(0.02, 0.005, 0.3),  # kg m², about the centre of mass
        "centre_x": Parameter(0.0, -0.3, 0.3),  # m, of the mass from the tip
        "centre_z": Parameter(0.0, -0.1, 0.4),
        "skew": Parameter(0.0, -0.8, 0.8),  # the correlation of the masses along x and z
        "damping": Parameter(60.0, 20.0, 200.0),  # Ns/m
        "turn_damping": Parameter(1.0, 0.3, 4.0),  # Nms/rad
        "noise": Parameter(0.5, 0.0, 3.0),  # N
    }

    def __init__(self, task: Task) -> None:
        self._dt = task.spec.period / _SUBSTEPS

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """`count` float32 particles after each step of `inputs`, contracted past `window`.

        `rng` is not used: the noise is a fixed pattern, so equal queries get equal regions.
        """
        value = {name: parameter.value for name, parameter in self.parameters.items()}
        stiffness = [value["stiffness"], value["stiffness"], value["turn_stiffness"]]
        damping = [value["damping"], value["damping"], value["turn_damping"]]
        coupling = value["skew"] * np.sqrt(value["mass_x"] * value["mass_z"])
        mass_at_centre = [
            [value["mass_x"], coupling, 0],
            [coupling, value["mass_z"], 0],
            [0, 0, value["inertia"]],
        ]
        to_centre = np.array([[1, 0, value["centre_z"]], [0, 1, -value["centre_x"]], [0, 0, 1]])
        mass = to_centre.T @ mass_at_centre @ to_centre
        # The dampers are integrated by the trapezoid rule, which adds them to the mass.
        inverse_mass = np.linalg.inv(mass + self._dt / 2 * np.diag(damping))
        limits = PUSH_LIMIT[:, None]
        return _roll_out(
            np.ascontiguousarray(inputs.starts, np.float64),
            np.ascontiguousarray(np.clip(inputs.actions, -limits, limits), np.float64),
            value["noise"] * noise_pattern(count, len(inputs.actions)),
            np.vstack([inverse_mass, damping, stiffness]),
            np.array([value["friction"], self._dt, window]),
        )


# In these three, the direction is a Jacobian: the three entries of `row` from `at` on.
@kernel
def _apply_impulse(
    velocity: Array, row: Array, at: int, inverse_mass: Array, impulse: float
) -> None:
    for i in range(3):
        velocity[i] += _dot(inverse_mass[i], row, at) * impulse


@kernel
def _dot(vector: Array, row: Array, at: int) -> float:
    return vector[0] * row[at] + vector[1] * row[at + 1] + vector[2] * row[at + 2]


@kernel
def _inverse_mass_along(row: Array, at: int, inverse_mass: Array) -> float:
    total = 0.0
    for i in range(3):
        for j in range(3):
            total += row[at + i] * inverse_mass[i, j] * row[at + j]
    return total


@kernel
def _solve_contacts(
    velocity: Array,
    contacts: Array,
    inverse_mass: Array,
    friction: float,
    dt: float,
    impulses: Array,
) -> float:
    """Projected Gauss-Seidel, so that the gaps stay open after `dt`. Returns the net force.

    `impulses` (3, 2) is scratch space for each contact's normal and tangential impulse.
    """
    impulses[:] = 0
    for _ in range(_SOLVER_ITERATIONS):
        touched = False
        for contact in range(3):
            row = contacts[contact]
            old_normal = impulses[contact, 0]
            old_tangent = impulses[contact, 1]
            closing = -_dot(velocity, row, NORMAL) - row[GAP] / dt
            if closing <= 0 and old_normal == 0:
                continue
            touched = True
            normal = max(old_normal + closing / _inverse_mass_along(row, NORMAL, inverse_mass), 0.0)
            _apply_impulse(velocity, row, NORMAL, inverse_mass, normal - old_normal)
            sliding = _dot(velocity, row, TANGENT)
            sticking = old_tangent - sliding / _inverse_mass_along(row, TANGENT, inverse_mass)
            tangent = clamp(sticking, friction * normal)
            _apply_impulse(velocity, row, TANGENT, inverse_mass, tangent - old_tangent)
            impulses[contact, 0] = normal
            impulses[contact, 1] = tangent
        if not touched:
            return 0.0
    x = z = 0.0
    for contact in range(3):
        row = contacts[contact]
        normal = impulses[contact, 0]
        tangent = impulses[contact, 1]
        x += normal * row[NORMAL] + tangent * row[TANGENT]
        z += normal * row[NORMAL + 1] + tangent * row[TANGENT + 1]
    return np.sqrt(squared_norm(x, z)) / dt


@kernel
def _roll_out_sample(
    start: Array, actions: Array, noise: Array, body: Array, values: Array, out: Array
) -> None:
    friction, dt, window = values
    count = noise.shape[2]
    inverse_mass = body[:3]
    cloud = np.empty((count, 6))
    contacts = np.empty((3, 8))
    impulses = np.empty((3, 2))
    velocity = np.empty(3)
    drive = np.empty(3)  # the spring's force, and the noise
    load = np.empty(3)  # that, less the damping
    cloud[:] = start[:6]
    for step in range(len(actions)):
        contract(cloud.T, step, window)
        for p in range(count):
            peak = 0.0
            for i in range(3):
                velocity[i] = cloud[p, 3 + i]
                drive[i] = body[4, i] * actions[step, i] + (noise[step, i, p] if i < 2 else 0.0)
            for _ in range(_SUBSTEPS):
                for i in range(3):
                    load[i] = drive[i] - body[3, i] * velocity[i]
                # Half of the load acts before the move and half after, as in a leapfrog step.
                _apply_impulse(velocity, load, 0, inverse_mass, dt / 2)
                find_contacts(cloud[p, 0], cloud[p, 1], cloud[p, 2], contacts)
                force = _solve_contacts(velocity, contacts, inverse_mass, friction, dt, impulses)
                for i in range(3):
                    cloud[p, i] += dt * velocity[i]
                    drive[i] -= body[4, i] * dt * velocity[i]
                    opening = dt * _dot(velocity, contacts[i], NORMAL)
                    contacts[i, GAP] = max(contacts[i, GAP] + opening, 0.0)
                _apply_impulse(velocity, load, 0, inverse_mass, dt / 2)
                force += _solve_contacts(velocity, contacts, inverse_mass, friction, dt, impulses)
                peak = max(peak, force)
            for i in range(3):
                out[step, i, p] = cloud[p, i]
                out[step, 3 + i, p] = cloud[p, 3 + i] = velocity[i]
            out[step, FORCE, p] = peak


@threaded_kernel
def _roll_out(starts: Array, actions: Array, noise: Array, body: Array, values: Array) -> Array:
    """Particles (T, 7, L, n). `body` (5, 3) stacks the inverse mass, damping and stiffness."""
    out = np.empty((len(actions), 7, noise.shape[2], starts.shape[1]), np.float32)
    for i in prange(starts.shape[1]):
        _roll_out_sample(starts[:, i], actions[:, :, i], noise, body, values, out[:, :, :, i])
    return out
