"""MuJoCo as a step function."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.mjcf.loading import import_mujoco, read_mjcf


class MujocoModel:
    """A task's `model`, which steps an MJCF file's robot.

    The d states are the joints' positions, then their velocities, and then any activations. The m
    actions are the actuators' controls. All are in the file's order, in metres and radians.

    Args:
        path: The MJCF file. Its joints are hinges and slides.
        period: The task's, in seconds: a whole number of the file's time steps.
        noise: The standard deviation of what is added to a control for a period; one, or (m,).

    Attributes:
        physics: The `MjModel`, whose masses, gains and friction may be changed.

    Raises:
        InputError: MuJoCo is missing, or the file, the period or the noise will not do.
    """

    def __init__(self, path: Path | str, period: float, noise: ArrayLike = 0.0) -> None:
        self._mujoco = mujoco = import_mujoco()
        self._path = path
        self.physics = physics = read_mjcf(path)
        self._data = mujoco.MjData(physics)
        substeps = period / physics.opt.timestep
        self._substeps = round(substeps) if math.isfinite(substeps) else 0
        if self._substeps < 1 or not math.isclose(substeps, self._substeps, rel_tol=1e-6):
            raise InputError(
                f"{path}: its timestep is {physics.opt.timestep:g} s, and the period is "
                f"{period:g} s; make the period a whole number of time steps"
            )
        self._noise = np.asarray(noise, np.float64)
        if self._noise.shape not in ((), (physics.nu,)) or not (self._noise >= 0).all():
            raise InputError(f"noise: give one number, or {physics.nu}, and none below zero")
        fields = mujoco.mjtState.mjSTATE_FULLPHYSICS
        self._initial = np.empty(mujoco.mj_stateSize(physics, fields))
        mujoco.mj_getState(physics, self._data, self._initial, fields)

    def __call__(self, states: Array, actions: Array, rng: np.random.Generator) -> Array:
        """`states` (n, d) after a period under `actions` (n, m), with noise from `rng`.

        Raises:
            InputError: There are not as many states and actions as the file has.
        """
        physics = self.physics
        size = physics.nq + physics.nv + physics.na
        if (states.shape[1], actions.shape[1]) != (size, physics.nu):
            raise InputError(
                f"{self._path}: has {size} states and {physics.nu} controls; name that many in the "
                "task's state and action: positions, velocities, and then any activations"
            )
        ours = slice(1, 1 + size)  # MuJoCo's state begins with the time
        starts = np.tile(self._initial, (len(states), 1))
        starts[:, ours] = states
        controls = actions + self._noise * rng.standard_normal(actions.shape)
        held = controls[:, None].repeat(self._substeps, axis=1) if physics.nu else None
        paths, _ = self._mujoco.rollout.rollout(
            physics, self._data, starts, held, nstep=self._substeps
        )
        return np.asarray(paths[:, -1, ours])
