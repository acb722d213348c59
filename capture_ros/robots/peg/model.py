"""The approximate peg: one rigid body on springs, with frictional contact."""

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.regions.model import Inputs, Parameter, ParticleModel, contraction
from capture_ros.regions.noise import noise_pattern
from capture_ros.robots.peg.contacts import GAP, NORMAL, TANGENT, find_contacts
from capture_ros.robots.peg.parts import FORCE, PUSH_LIMIT
from capture_ros.tasks.task import Task

_SUBSTEPS, _SWEEPS = 4, 4


class PegModel(ParticleModel):
    """The stock values are wrong on purpose: a light body with no arm, soft and slippery."""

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
        self._period = task.spec.period

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """The particles' noise is a fixed pattern, so equal queries get equal regions."""
        value = {name: parameter.value for name, parameter in self.parameters.items()}
        springs = np.array([value["stiffness"], value["stiffness"], value["turn_stiffness"]])
        shared = value["skew"] * np.sqrt(value["mass_x"] * value["mass_z"])
        to_centre = np.array([[1, 0, value["centre_z"]], [0, 1, -value["centre_x"]], [0, 0, 1]])
        own = [[value["mass_x"], shared, 0], [shared, value["mass_z"], 0], [0, 0, value["inertia"]]]
        mass = to_centre.T @ own @ to_centre
        dampers = np.array([value["damping"], value["damping"], value["turn_damping"]])
        dt = self._period / _SUBSTEPS
        # The trapezoid rule for the dampers: an impulse changes the speeds by `yields`.
        yields = np.linalg.inv(mass + dt / 2 * np.diag(dampers))
        limits = PUSH_LIMIT[:, None]
        return _push(
            np.ascontiguousarray(inputs.starts, dtype=np.float64),
            np.ascontiguousarray(np.clip(inputs.actions, -limits, limits), dtype=np.float64),
            value["noise"] * noise_pattern(count, len(inputs.actions)),
            np.vstack([yields, dampers, springs]),
            np.array([value["friction"], dt, window, contraction(window)]),
        )


@kernel
def _nudge(speeds: Array, row: Array, at: int, yields: Array, impulse: float) -> None:
    for i in range(3):
        response = yields[i, 0] * row[at] + yields[i, 1] * row[at + 1] + yields[i, 2] * row[at + 2]
        speeds[i] += response * impulse


@kernel
def _rate(speeds: Array, row: Array, at: int) -> float:
    return speeds[0] * row[at] + speeds[1] * row[at + 1] + speeds[2] * row[at + 2]


@kernel
def _give(row: Array, at: int, yields: Array) -> float:
    total = 0.0
    for i in range(3):
        for j in range(3):
            total += row[at + i] * yields[i, j] * row[at + j]
    return total


@kernel
def _resolve(
    speeds: Array, found: Array, yields: Array, friction: float, dt: float, pushes: Array
) -> float:
    """Gauss-Seidel impulses that keep the gaps open after `dt`; return the net contact force."""
    pushes[:] = 0
    for _ in range(_SWEEPS):
        touched = False
        for contact in range(3):
            row = found[contact]
            closing = -_rate(speeds, row, NORMAL) - row[GAP] / dt
            if closing <= 0 and pushes[contact, 0] == 0:
                continue
            touched = True
            press = max(pushes[contact, 0] + closing / _give(row, NORMAL, yields), 0.0)
            _nudge(speeds, row, NORMAL, yields, press - pushes[contact, 0])
            grip = pushes[contact, 1] - _rate(speeds, row, TANGENT) / _give(row, TANGENT, yields)
            grip = min(max(grip, -friction * press), friction * press)
            _nudge(speeds, row, TANGENT, yields, grip - pushes[contact, 1])
            pushes[contact, 0], pushes[contact, 1] = press, grip
        if not touched:
            return 0.0
    x = z = 0.0
    for contact in range(3):
        press, grip, row = pushes[contact, 0], pushes[contact, 1], found[contact]
        x += press * row[NORMAL] + grip * row[TANGENT]
        z += press * row[NORMAL + 1] + grip * row[TANGENT + 1]
    return np.sqrt(x * x + z * z) / dt


@kernel
def _push_sample(
    start: Array, actions: Array, kicks: Array, body: Array, values: Array, out: Array
) -> None:
    friction, dt, window, pull_in = values
    count, yields = kicks.shape[2], body[:3]
    cloud, found, pushes = np.empty((count, 6)), np.empty((3, 8)), np.empty((3, 2))
    speeds, pull, load = np.empty(3), np.empty(3), np.empty(3)
    cloud[:] = start[:6]
    for step in range(len(actions)):
        for column in range(6 if step >= window else 0):
            mean = cloud[:, column].sum() / count
            for p in range(count):
                cloud[p, column] += pull_in * (mean - cloud[p, column])
        for p in range(count):
            peak = 0.0
            for i in range(3):
                speeds[i] = cloud[p, 3 + i]
                pull[i] = body[4, i] * actions[step, i] + (kicks[step, i, p] if i < 2 else 0.0)
            for _ in range(_SUBSTEPS):
                for i in range(3):
                    load[i] = pull[i] - body[3, i] * speeds[i]
                # Half of the load acts before the move and half after, as in a leapfrog step.
                _nudge(speeds, load, 0, yields, dt / 2)
                find_contacts(cloud[p, 0], cloud[p, 1], cloud[p, 2], found)
                force = _resolve(speeds, found, yields, friction, dt, pushes)
                for i in range(3):
                    cloud[p, i] += dt * speeds[i]
                    pull[i] -= body[4, i] * dt * speeds[i]
                    found[i, GAP] = max(found[i, GAP] + dt * _rate(speeds, found[i], NORMAL), 0.0)
                _nudge(speeds, load, 0, yields, dt / 2)
                peak = max(peak, force + _resolve(speeds, found, yields, friction, dt, pushes))
            for i in range(3):
                cloud[p, 3 + i] = speeds[i]
                out[step, i, p], out[step, 3 + i, p] = cloud[p, i], speeds[i]
            out[step, FORCE, p] = peak


@threaded_kernel
def _push(starts: Array, actions: Array, kicks: Array, body: Array, values: Array) -> Array:
    """Particles (T, 7, L, n). `body` (5, 3) stacks the yields, the dampers and the springs."""
    out = np.empty((len(actions), 7, kicks.shape[2], starts.shape[1]), np.float32)
    for i in prange(starts.shape[1]):
        _push_sample(starts[:, i], actions[:, :, i], kicks, body, values, out[:, :, :, i])
    return out
