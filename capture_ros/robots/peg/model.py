"""The approximate peg: one rigid body on springs, with frictional contact."""

from math import hypot, sqrt
from typing import Any

import numpy as np

from capture_ros.arrays import Array, clamp
from capture_ros.regions import CompiledModel, Parameter, compiled
from capture_ros.regions.noise import noise_pattern
from capture_ros.robots.peg.contacts import GAP, NORMAL, TANGENT, find_contacts
from capture_ros.robots.peg.parts import PUSH_LIMIT
from capture_ros.tasks.task import Task

_SUBSTEPS = 4
_SOLVER_ITERATIONS = 4
_PARAMETERS = {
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


class PegModel(CompiledModel):
    """A peg under impedance control, with the period of `task`.

    The defaults are wrong on purpose: a light body with no arm, soft and slippery.
    """

    def __init__(self, task: Task) -> None:
        dt = task.spec.period / _SUBSTEPS

        def peg(state: Array, action: Array, draws: Array, **values: float) -> Any:
            return _step(state, action, draws, values, dt)

        super().__init__(compiled(peg, noise=2, parameters=_PARAMETERS), task.spec.is_angle)

    def draws(self, count: int, steps: int) -> Array:
        """The forces' noise (`steps`, 2, `count`), which fitted files were calibrated with."""
        return noise_pattern(count, steps)


def _step(state: Array, action: Array, draws: Array, values: dict[str, float], dt: float) -> Any:
    """The pose, the velocity and the peak force, after some substeps of `dt` seconds."""
    stiffness = np.array([values["stiffness"], values["stiffness"], values["turn_stiffness"]])
    damping = np.array([values["damping"], values["damping"], values["turn_damping"]])
    # The dampers are integrated by the trapezoid rule, which adds them to the mass.
    inverse_mass = np.linalg.inv(_mass(values) + dt / 2 * np.diag(damping))
    pose = state[:3]
    velocity = state[3:6]
    drive = stiffness * np.clip(action, -PUSH_LIMIT, PUSH_LIMIT)  # the spring's force
    drive[:2] += values["noise"] * draws
    contacts = np.zeros((3, 8))
    peak = 0.0
    for _ in range(_SUBSTEPS):
        # Half of the load acts before the move and half after, as in a leapfrog step.
        kick = inverse_mass @ (drive - damping * velocity) * (dt / 2)
        velocity += kick
        find_contacts(pose[0], pose[1], pose[2], contacts)
        force = _solve_contacts(velocity, contacts, inverse_mass, values["friction"], dt)
        pose += dt * velocity
        drive -= stiffness * dt * velocity
        openings = dt * (contacts[:, NORMAL : NORMAL + 3] @ velocity)
        contacts[:, GAP] = np.maximum(contacts[:, GAP] + openings, 0.0)
        velocity += kick
        force += _solve_contacts(velocity, contacts, inverse_mass, values["friction"], dt)
        peak = max(peak, force)
    return *pose, *velocity, peak


def _mass(values: dict[str, float]) -> Array:
    """The mass matrix (3, 3), at the tip."""
    coupling = values["skew"] * sqrt(values["mass_x"] * values["mass_z"])
    at_centre = np.diag(np.array([values["mass_x"], values["mass_z"], values["inertia"]]))
    at_centre[0, 1] = at_centre[1, 0] = coupling
    to_centre = np.array([[1, 0, values["centre_z"]], [0, 1, -values["centre_x"]], [0, 0, 1]])
    return to_centre.T @ at_centre @ to_centre


def _solve_contacts(
    velocity: Array, contacts: Array, inverse_mass: Array, friction: float, dt: float
) -> float:
    """Projected Gauss-Seidel, so that the gaps stay open after `dt`. Returns the net force."""
    normals = contacts[:, NORMAL : NORMAL + 3]
    tangents = contacts[:, TANGENT : TANGENT + 3]
    by_normal = normals @ inverse_mass  # the change of velocity for a unit impulse
    by_tangent = tangents @ inverse_mass
    normal_masses = 1 / (normals * by_normal).sum(axis=1)
    tangent_masses = 1 / (tangents * by_tangent).sum(axis=1)
    pushes = np.zeros(3)
    rubs = np.zeros(3)
    for _ in range(_SOLVER_ITERATIONS):
        for i in range(3):
            closing = -(velocity @ normals[i]) - contacts[i, GAP] / dt
            push = max(pushes[i] + closing * normal_masses[i], 0.0)
            velocity += by_normal[i] * (push - pushes[i])
            rub = clamp(rubs[i] - (velocity @ tangents[i]) * tangent_masses[i], friction * push)
            velocity += by_tangent[i] * (rub - rubs[i])
            pushes[i] = push
            rubs[i] = rub
    x, z = pushes @ normals[:, :2] + rubs @ tangents[:, :2]
    return hypot(x, z) / dt
