"""A chassis in PyBullet, which only the friction of its wheels moves."""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.pose import turned
from capture_ros.sim.bullet import World, pybullet
from capture_ros.sim.frames import compose

TICK = 0.01  # s
GRAVITY = 9.81
_RADIUS = 0.06  # m, of every wheel
_WHEEL_SHARE = 0.04  # of the chassis's mass, for each wheel
_SIZE = np.array([0.42, 0.33, 0.12])  # m
_STEERING_TORQUE = 20.0  # N m
_SETTLING_TICKS = 10
_SAG = 0.002  # m, by which a tyre gives under its share of the weight
# Bullet's friction acts along its world's x and y, and is fair to rolling and to sliding only for
# wheels that head between the two. So its world is turned to keep them there.
_WHEEL_HEADING = math.pi / 4
_HEADING_SLACK = 0.02  # rad


class Wheel(NamedTuple):
    """A wheel at `x`, `y` on the chassis, which rolls along `angle`. All are driven but casters.

    Its `kind` is fixed, steered, caster, or omni for one with rollers round its rim.
    """

    x: float
    y: float
    kind: str = "fixed"
    angle: float = 0.0


def _link(name: str, mass: float, inertia: Array, is_ball: bool = False) -> str:
    xx, yy, zz = inertia
    ball = f'<collision><geometry><sphere radius="{_RADIUS}"/></geometry></collision>'
    return (
        f'<link name="{name}"><inertial><mass value="{mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/>'
        f"</inertial>{ball if is_ball else ''}</link>"
    )


def _joint(parent: str, child: str, axis: str, at: Wheel) -> str:
    return (
        f'<joint name="{child}" type="{"fixed" if at.kind == "caster" else "continuous"}">'
        f'<parent link="{parent}"/><child link="{child}"/><axis xyz="{axis}"/>'
        f'<origin xyz="{at.x} {at.y} 0" rpy="0 0 {at.angle}"/></joint>'
    )


def _urdf(mass: float, wheels: tuple[Wheel, ...]) -> str:
    """The chassis's centre is level with the axles."""
    parts = [_link("chassis", mass, mass * ((_SIZE**2).sum() - _SIZE**2) / 12)]
    wheel_mass = _WHEEL_SHARE * mass
    inertia = np.full(3, wheel_mass * _RADIUS**2 / 2)
    for index, wheel in enumerate(wheels):
        parent = "chassis"
        if wheel.kind == "steered":
            parent = f"knuckle{index}"
            parts += [_link(parent, wheel_mass, inertia), _joint("chassis", parent, "0 0 1", wheel)]
            wheel = Wheel(0, 0)
        name = f"wheel{index}"
        parts += [_link(name, wheel_mass, inertia, True), _joint(parent, name, "0 1 0", wheel)]
    return f'<robot name="rover">{"".join(parts)}</robot>'


class Rig:
    """A chassis of `mass` kg on `wheels`, at rest at the true `pose` (3,).

    Each motor holds its speed with up to `pull` m/s² of the whole robot's acceleration.
    """

    def __init__(self, mass: float, wheels: tuple[Wheel, ...], pull: float, pose: Array) -> None:
        self._world = world = World()
        self._heading = _WHEEL_HEADING - wheels[0].angle
        world.reset(fixedTimeStep=TICK, numSolverIterations=30, enableConeFriction=1)
        world.setGravity(0, 0, -GRAVITY)
        floor = world.createMultiBody(0, world.createCollisionShape(pybullet.GEOM_PLANE))
        world.changeDynamics(floor, -1, lateralFriction=1.0)
        self._body = body = world.load_urdf_text(
            _urdf(mass, wheels), flags=pybullet.URDF_USE_INERTIA_FROM_FILE
        )
        self._joints = range(world.getNumJoints(body))
        named = {world.getJointInfo(body, joint)[1].decode(): joint for joint in self._joints}
        self._knuckles = [joint for name, joint in named.items() if name.startswith("knuckle")]
        self._motors = []
        world.changeDynamics(body, -1, linearDamping=0, angularDamping=0)
        stiffness = mass * GRAVITY / len(wheels) / _SAG
        damping = math.sqrt(stiffness * mass / len(wheels))
        for index, wheel in enumerate(wheels):
            joint = named[f"wheel{index}"]
            world.changeDynamics(body, joint, contactStiffness=stiffness, contactDamping=damping)
            if wheel.kind == "caster":
                world.changeDynamics(body, joint, lateralFriction=0)
                continue
            self._motors.append(joint)
            if wheel.kind == "omni":
                world.changeDynamics(body, joint, anisotropicFriction=[1, 0, 1])
        self._torques = [mass * pull * _RADIUS] * len(self._motors)
        self.place(pose)

    def place(self, pose: Array) -> None:
        """Put it at rest at `pose` (3,)."""
        world = self._world
        self._centre(pose, _RADIUS - _SAG, (0, 0))
        for joint in self._joints:
            world.resetJointState(self._body, joint, 0, 0)
        for _ in range(_SETTLING_TICKS):
            self.tick(np.zeros(len(self._motors)), [0.0] * len(self._knuckles))

    def _centre(self, pose: Array, height: float, tilt: tuple[float, float]) -> None:
        """Move Bullet's world so that the chassis, truly at `pose`, is still at its origin."""
        self._frame = np.array([pose[0], pose[1], pose[2] - self._heading])
        attitude = pybullet.getQuaternionFromEuler([*tilt, self._heading])
        self._world.resetBasePositionAndOrientation(self._body, [0, 0, height], attitude)

    def set_friction(self, coefficients: Array) -> None:
        """Give the driven wheels these `coefficients` of friction on the floor."""
        for joint, friction in zip(self._motors, coefficients.tolist(), strict=True):
            self._world.changeDynamics(self._body, joint, lateralFriction=friction)

    def tick(self, speeds: Array, angles: list[float]) -> Array:
        """One TICK, towards these `speeds` of the driven rims and `angles` of the steered wheels.

        Returns:
            The true x, y and heading.
        """
        world = self._world
        world.setJointMotorControlArray(
            self._body,
            self._motors,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=(speeds / _RADIUS).tolist(),
            forces=self._torques,
        )
        if angles:
            world.setJointMotorControlArray(
                self._body,
                self._knuckles,
                pybullet.POSITION_CONTROL,
                targetPositions=angles,
                positionGains=[0.5] * len(angles),
                forces=[_STEERING_TORQUE] * len(angles),
            )
        world.stepSimulation()
        (x, y, height), attitude = world.getBasePositionAndOrientation(self._body)
        roll, pitch, heading = pybullet.getEulerFromQuaternion(attitude)
        pose = compose(self._frame, np.array([x, y, heading]))
        if abs(heading - self._heading) > _HEADING_SLACK:
            rates = world.getBaseVelocity(self._body)
            self._centre(pose, height, (roll, pitch))
            moved = [(*turned(x, y, self._heading - heading), z) for x, y, z in rates]
            world.resetBaseVelocity(self._body, *moved)
        return pose

    def velocity(self) -> Array:
        """The true speed, sideways speed and turn."""
        _, attitude = self._world.getBasePositionAndOrientation(self._body)
        (x, y, _), (_, _, turn) = self._world.getBaseVelocity(self._body)
        return np.array([*turned(x, y, -pybullet.getEulerFromQuaternion(attitude)[2]), turn])
