"""Quadrotors and their controller in PyBullet."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from capture_ros.arrays import Array
from capture_ros.robots.rotors import hover_model, mixer
from capture_ros.sim.bullet import World, pybullet
from capture_ros.sim.control import lqr_gain
from capture_ros.world.obstacles import Obstacle

TICK = 0.01
_MASS, _GRAVITY, _INERTIA = 0.6, 9.81, np.array([1.8e-3, 1.8e-3, 2.9e-3])
_MIXER = mixer(0.108, 0.02)
_MOST_THRUST = 2 * _MASS * _GRAVITY / 4  # of each rotor
# Bryson's rule: the sizes of the states and of the thrust and torques that cost alike.
_STATES = np.array([0.5, 0.5, 0.5, 2, 2, 1, 0.5, 0.5, 0.5, 3, 3, 3])
_INPUTS = np.array([3, 0.05, 0.05, 0.02])


@cache
def _gain() -> Array:
    """From the state's error to the changes in the rotors' thrusts: (4, 12)."""
    model = hover_model(_MASS, _INERTIA, _GRAVITY)
    gain = lqr_gain(*model, TICK, np.diag(_STATES**-2), np.diag(_INPUTS**-2))
    return np.linalg.solve(_MIXER, gain)


class Rig:
    """Quadrotors at `starts` (n, 12) that pass through each other and through everything else."""

    def __init__(self, starts: Array) -> None:
        self._world = world = World()
        world.setGravity(0, 0, -_GRAVITY)
        world.setTimeStep(TICK)
        # A box of the right inertia, as Bullet applies a changed inertia only from the second step.
        sides = np.sqrt(3 * (_INERTIA.sum() / 2 - _INERTIA) / _MASS)
        frame = world.createCollisionShape(pybullet.GEOM_BOX, halfExtents=sides)
        self._bodies, turns = [], Rotation.from_euler("xyz", starts[:, 6:9])
        for start, attitude, spin in zip(
            starts, turns.as_quat(), turns.apply(starts[:, 9:].copy()), strict=True
        ):
            place = {"basePosition": start[:3], "baseOrientation": attitude}
            body = world.createMultiBody(_MASS, frame, **place, useMaximalCoordinates=True)
            world.setCollisionFilterGroupMask(body, -1, 0, 0)
            world.changeDynamics(body, -1, linearDamping=0, angularDamping=0)
            world.resetBaseVelocity(body, start[3:6], spin)
            self._bodies.append(body)
        self._read()

    def _read(self) -> None:
        pose, twist = self._world.getBasePositionAndOrientation, self._world.getBaseVelocity
        raw = np.array([sum(pose(body) + twist(body), ()) for body in self._bodies])
        turns = Rotation.from_quat(raw[:, 3:7])
        self._axes = turns.as_matrix()
        rates = np.einsum("nij,ni->nj", self._axes, raw[:, 10:])
        self.states = np.hstack([raw[:, :3], raw[:, 7:10], turns.as_euler("xyz"), rates])

    def tick(self, errors: Array) -> None:
        """One step of control and physics, given what each sensor makes of its error (n, 12)."""
        thrusts = (_MASS * _GRAVITY / 4 - errors @ _gain().T).clip(0, _MOST_THRUST)
        wrenches, world, frame = thrusts @ _MIXER.T, self._world, pybullet.WORLD_FRAME
        forces = self._axes[:, :, 2] * wrenches[:, :1]
        torques = np.einsum("nij,nj->ni", self._axes, wrenches[:, 1:])
        rows = zip(
            self._bodies,
            forces.tolist(),
            torques.tolist(),
            self.states[:, :3].tolist(),
            strict=True,
        )
        for body, force, torque, place in rows:
            world.applyExternalForce(body, -1, force, place, frame)
            world.applyExternalTorque(body, -1, torque, frame)
        world.stepSimulation()
        self._read()

    def surround(self, obstacles: Sequence[Obstacle], radius: float) -> None:
        """Have `touches` test a ball around the first quadrotor against boxes and spheres."""
        shape = self._world.createCollisionShape
        self._ball, self._solids, places = shape(pybullet.GEOM_SPHERE, radius=radius), [], []
        for obstacle in obstacles:
            if obstacle.box:
                lower, upper = np.reshape(obstacle.box, (2, 3))
                centre, half = (lower + upper) / 2, (upper - lower) / 2
                self._solids.append(shape(pybullet.GEOM_BOX, halfExtents=half))
            else:
                centre, half = np.array(obstacle.sphere[:3]), np.full(3, obstacle.sphere[3])
                self._solids.append(shape(pybullet.GEOM_SPHERE, radius=half[0]))
            places.append((centre, half + radius))
        self._centres, self._reaches = np.swapaxes(places, 0, 1)

    def touches(self) -> bool:
        """Whether PyBullet finds that ball in contact with an obstacle."""
        place = self.states[0, :3]
        ball = {"collisionShapeA": self._ball, "collisionShapePositionA": place}
        return any(
            self._world.getClosestPoints(
                -1,
                -1,
                0,
                **ball,
                collisionShapeB=self._solids[near],
                collisionShapePositionB=self._centres[near],
            )
            for near in np.flatnonzero((np.abs(place - self._centres) <= self._reaches).all(axis=1))
        )
