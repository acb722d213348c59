"""Quadrotors, their sensor and their controller in PyBullet."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from capture_ros.arrays import Array
from capture_ros.robots.lqr_quadrotor.system import GRAVITY
from capture_ros.robots.quadrotor.vehicle import DEMO_VEHICLE, MIXER, TICK, Vehicle
from capture_ros.sim.bullet import World, pybullet
from capture_ros.world.obstacles import Obstacle


class Rig:
    """n quadrotors that pass through each other and through everything else.

    Args:
        starts: (n, 12). Position and velocity in the world's frame, roll, pitch and yaw, and the
            rates in the body's frame.
        noise: (12,). The standard deviation of the sensor's error in each state.
        rng: The source of that noise.
        vehicle: The build of them all.

    Attributes:
        states: (n, 12). The true states.
        thrusts: (n, 4). What the rotors give, in newtons. At first, enough to hover.
    """

    def __init__(
        self, starts: Array, noise: Array, rng: np.random.Generator, vehicle: Vehicle = DEMO_VEHICLE
    ) -> None:
        self._vehicle = vehicle
        self.thrusts = np.full((len(starts), 4), vehicle.hover_thrust)
        self._noise = noise
        self._rng = rng
        self._world = world = World()
        world.setGravity(0, 0, -GRAVITY)
        world.setTimeStep(TICK)
        # A box of the right inertia, as Bullet applies a changed inertia only from the second step.
        half_sides = np.sqrt(3 * (vehicle.inertia.sum() / 2 - vehicle.inertia) / vehicle.mass)
        shape = world.createCollisionShape(pybullet.GEOM_BOX, halfExtents=half_sides)
        attitudes = Rotation.from_euler("xyz", starts[:, 6:9])
        world_rates = attitudes.apply(starts[:, 9:].copy())
        self._bodies = []
        for start, attitude, rates in zip(starts, attitudes.as_quat(), world_rates, strict=True):
            body = world.createMultiBody(
                vehicle.mass, shape, -1, start[:3], attitude, useMaximalCoordinates=True
            )
            world.setCollisionFilterGroupMask(body, -1, 0, 0)
            world.changeDynamics(body, -1, linearDamping=0, angularDamping=0)
            world.resetBaseVelocity(body, start[3:6], rates)
            self._bodies.append(body)
        self._read_states()

    def _read_states(self) -> None:
        pose = self._world.getBasePositionAndOrientation
        twist = self._world.getBaseVelocity
        raw = np.array([sum(pose(body) + twist(body), ()) for body in self._bodies])
        attitudes = Rotation.from_quat(raw[:, 3:7])
        self._body_to_world = attitudes.as_matrix()
        rates = np.einsum("nij,ni->nj", self._body_to_world, raw[:, 10:])
        self.states = np.hstack([raw[:, :3], raw[:, 7:10], attitudes.as_euler("xyz"), rates])

    def measure(self) -> Array:
        """The states (n, 12) as the sensor gives them, with fresh noise."""
        return self.states + self._noise * self._rng.normal(size=self.states.shape)

    def tick(self, target: Array | float) -> None:
        """One TICK of physics, under feedback from a measurement towards `target` (12,)."""
        world = self._world
        vehicle = self._vehicle
        wanted = vehicle.hover_thrust - (self.measure() - target) @ vehicle.gain.T
        commands = wanted.clip(0, vehicle.max_thrust)
        self.thrusts = commands + vehicle.lag_share * (self.thrusts - commands)
        wrenches = self.thrusts @ MIXER.T
        forces = (self._body_to_world[:, :, 2] * wrenches[:, :1]).tolist()
        torques = np.einsum("nij,nj->ni", self._body_to_world, wrenches[:, 1:]).tolist()
        centres = self.states[:, :3].tolist()
        for body, force, torque, centre in zip(self._bodies, forces, torques, centres, strict=True):
            world.applyExternalForce(body, -1, force, centre, pybullet.WORLD_FRAME)
            world.applyExternalTorque(body, -1, torque, pybullet.WORLD_FRAME)
        world.stepSimulation()
        self._read_states()

    def set_obstacles(self, obstacles: Sequence[Obstacle], radius: float) -> None:
        """Have `collides` test a ball of `radius` metres against `obstacles`: boxes and spheres."""
        create_shape = self._world.createCollisionShape
        self._ball = create_shape(pybullet.GEOM_SPHERE, radius=radius)
        self._shapes = []
        boxes = []
        for obstacle in obstacles:
            if obstacle.box:
                lower, upper = np.reshape(obstacle.box, (2, 3))
                centre = (lower + upper) / 2
                half_sides = (upper - lower) / 2
                shape = create_shape(pybullet.GEOM_BOX, halfExtents=half_sides)
            else:
                *centre, sphere_radius = obstacle.sphere
                half_sides = np.full(3, sphere_radius)
                shape = create_shape(pybullet.GEOM_SPHERE, radius=sphere_radius)
            self._shapes.append(shape)
            boxes.append((centre, half_sides + radius))
        self._centres, self._reaches = np.swapaxes(boxes, 0, 1)

    def collides(self) -> bool:
        """Whether PyBullet finds the ball around the first quadrotor touching an obstacle."""
        position = self.states[0, :3]
        nearby = (np.abs(position - self._centres) <= self._reaches).all(axis=1)
        return any(
            self._world.getClosestPoints(
                -1,
                -1,
                0,
                collisionShapeA=self._ball,
                collisionShapePositionA=position,
                collisionShapeB=self._shapes[index],
                collisionShapePositionB=self._centres[index],
            )
            for index in np.flatnonzero(nearby)
        )
