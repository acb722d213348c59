"""The Panda, the peg and the hole in PyBullet, under task-space impedance control."""

import math
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybullet_data

from capture_ros.arrays import Array
from capture_ros.robots.peg.arm import BASE, HAND_TO_TIP, joint_angles
from capture_ros.robots.peg.parts import HOLE_DEPTH, HOLE_RADIUS, PEG_LENGTH, PEG_RADIUS
from capture_ros.sim.bullet import World, pybullet

SCALE = 10.0  # of lengths, and so of forces; at true size Bullet's tolerances exceed the clearance
_FRICTION = 0.3
# For x, y, z and turns about them. The three that hold the peg in the plane are stiffer.
_STIFFNESS = np.array([500.0, 2000.0, 500.0, 30.0, 5.0, 10.0])
_DAMPING = np.array([100.0, 150.0, 100.0, 2.0, 2.0, 0.4])
_BLOCKS = 6  # to a period; the Jacobian is renewed for each
_STEPS = 11  # to a block, of about 1 ms each
_SIDES = 32  # of the polygon that stands for the hole
_COLLISION_MARGIN = 1e-5 * SCALE
_JOINTS = list(range(7))
_PEG = 9  # its link, and its joint
_TORQUE_LIMITS = np.array([87.0] * 4 + [12.0] * 3) * SCALE**2
_SENSED = [*_JOINTS, _PEG]
_IN_PLANE = [0, 2, 4]  # among the tip's six coordinates
_OUT_OF_PLANE_JOINTS = [0, 2, 4]


@cache
def _panda_urdf(peg_radius: float) -> str:
    """PyBullet's Panda with a peg for fingers. Only the peg collides, so it has no meshes."""
    path = Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf")
    world = World()
    body = world.loadURDF(str(path), useFixedBase=True)
    inertias = {
        world.getJointInfo(body, link)[12].decode(): world.getDynamicsInfo(body, link)[2]
        for link in range(world.getNumJoints(body))
    }
    robot = ElementTree.parse(path).getroot()
    for element in list(robot):
        name = element.get("name", "")
        if "finger" in name or "grasptarget" in name:
            robot.remove(element)
        for shape in element.findall("visual") + element.findall("collision"):
            element.remove(shape)
        for inertia in element.iter("inertia"):
            for key, value in zip(("ixx", "iyy", "izz"), inertias.get(name, ()), strict=False):
                inertia.set(key, str(value * SCALE**2))
    peg = f"""<link name="peg">
        <inertial><mass value="0.02"/>
        <inertia ixx="4e-4" iyy="4e-4" izz="2e-5" ixy="0" ixz="0" iyz="0"/></inertial>
        <collision><geometry><cylinder radius="{peg_radius}" length="{PEG_LENGTH}"/></geometry>
        </collision></link>"""
    grip = f"""<joint name="grip" type="fixed"><parent link="panda_hand"/><child link="peg"/>
        <origin xyz="0 0 {HAND_TO_TIP - PEG_LENGTH / 2}"/></joint>"""
    robot.extend(map(ElementTree.fromstring, (peg, grip)))
    return ElementTree.tostring(robot, encoding="unicode")


class Rig:
    """The mechanics and the controller, in SI units. Gravity is taken as fully compensated.

    Args:
        period: How long each `run` lasts.
        peg_radius: The size of the peg, for a part that is out of tolerance.

    Attributes:
        angles: (7,). The joints' angles.
        tip: (6,). The tip's x, y and z, and its turns about those axes.
        force: The peak contact force in the last period.
    """

    def __init__(self, period: float, peg_radius: float = PEG_RADIUS) -> None:
        self.world = World()
        self._period = period
        self._urdf = _panda_urdf(peg_radius)

    def place(self, pose: Array) -> None:
        """Put the peg at rest at `pose`, [x, z, theta], in a new world."""
        world = self.world
        world.reset(
            fixedTimeStep=self._period / (_BLOCKS * _STEPS),
            numSolverIterations=50,
            contactERP=0.3,
            contact_breaking_threshold=2e-4 * SCALE,
        )
        self.arm = world.load_urdf_text(
            self._urdf,
            basePosition=(BASE[0] * SCALE, 0, BASE[1] * SCALE),
            useFixedBase=True,
            globalScaling=SCALE,
            flags=pybullet.URDF_USE_IMPLICIT_CYLINDER | pybullet.URDF_USE_INERTIA_FROM_FILE,
        )
        for joint, angle in enumerate(joint_angles(pose)):
            world.resetJointState(self.arm, joint, angle)
        world.setJointMotorControlArray(
            self.arm, _JOINTS, pybullet.VELOCITY_CONTROL, forces=[0] * 7
        )
        world.changeDynamics(self.arm, -1, linearDamping=0, angularDamping=0)
        world.changeDynamics(self.arm, _PEG, lateralFriction=1, collisionMargin=_COLLISION_MARGIN)
        world.enableJointForceTorqueSensor(self.arm, _PEG)
        self._build_hole()
        self.force = 0.0
        self._sense()

    def _build_hole(self) -> None:
        """A floor, and a ring of boxes that each lie outside one tangent of the hole."""
        self._add_box((0, 0, -0.005), (0.02, 0.02, 0.005), 0)
        for side in range(_SIDES):
            angle = math.tau * side / _SIDES
            # The two boxes in the plane of motion are large, so that the top face has no seam.
            depth, width = (0.05, 0.02) if side % (_SIDES // 2) == 0 else (0.001, 0.0006)
            middle = HOLE_RADIUS + depth
            centre = (middle * math.cos(angle), middle * math.sin(angle), HOLE_DEPTH / 2 - 0.001)
            self._add_box(centre, (depth, width, HOLE_DEPTH / 2 + 0.001), angle)

    def _add_box(
        self, centre: tuple[float, ...], half_sides: tuple[float, ...], yaw: float
    ) -> None:
        world = self.world
        position, extents = np.multiply([centre, half_sides], SCALE)
        shape = world.createCollisionShape(pybullet.GEOM_BOX, halfExtents=extents)
        quaternion = (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
        body = world.createMultiBody(0, shape, -1, position, quaternion, useMaximalCoordinates=True)
        world.changeDynamics(body, -1, lateralFriction=_FRICTION, collisionMargin=_COLLISION_MARGIN)

    def _sense(self) -> None:
        """Read the joints, the tip's six coordinates, and their Jacobian (6, 7)."""
        joints = self.world.getJointStates(self.arm, _JOINTS)
        self.angles, self._rates = np.array([joint[:2] for joint in joints]).T
        link = self.world.getLinkState(self.arm, _PEG, computeForwardKinematics=True)
        centre, quaternion = link[:2]
        axes = np.reshape(pybullet.getMatrixFromQuaternion(quaternion), (3, 3))
        up = -axes[:, 2]
        self.tip = np.append(
            np.divide(centre, SCALE) - up * PEG_LENGTH / 2,
            [-up[1], math.atan2(up[0], up[2]), axes[1, 0]],
        )
        tip_in_link = (0, 0, PEG_LENGTH / 2 * SCALE)
        zeros = [0.0] * 7
        linear, angular = self.world.calculateJacobian(
            self.arm, _PEG, tip_in_link, self.angles.tolist(), zeros, zeros
        )
        self._jacobian = np.vstack([np.divide(linear, SCALE), angular])

    def state(self) -> Array:
        """[x, z, theta], their rates, and the last period's peak contact force."""
        speeds = self._jacobian[_IN_PLANE] @ self._rates
        return np.array([*self.tip[_IN_PLANE], *speeds, self.force])

    def run(self, offset: Array, disturbance: Array) -> None:
        """Simulate one period.

        Args:
            offset: (3,). The controller's target, relative to the pose [x, z, theta].
            disturbance: (2,). A force on the tip, along x and z.
        """
        world = self.world
        target = np.zeros(6)
        target[_IN_PLANE] = self.tip[_IN_PLANE] + offset
        external = np.zeros(6)
        external[[0, 2]] = disturbance
        self.force = 0.0
        elbow_swing = np.linalg.svd(self._jacobian)[2][-1]  # it does not move the tip
        null_space = np.outer(elbow_swing, elbow_swing)
        posture_gain = 10 * null_space[:, _OUT_OF_PLANE_JOINTS]
        for _ in range(_BLOCKS):
            jacobian = self._jacobian
            wrench = _STIFFNESS * (target - self.tip) + external
            steady = jacobian.T @ wrench - posture_gain @ self.angles[_OUT_OF_PLANE_JOINTS]
            springs = jacobian.T * _STIFFNESS @ jacobian
            dampers = jacobian.T * _DAMPING @ jacobian + 3 * null_space
            gains = np.stack([springs, dampers], axis=2).reshape(7, 14) * SCALE**2
            bias = (steady + springs @ self.angles) * SCALE**2
            joints = world.getJointStates(self.arm, _SENSED)
            forces = []
            for _ in range(_STEPS):
                angles_and_rates = [value for joint in joints[:7] for value in joint[:2]]
                torques = bias - gains @ angles_and_rates
                torques = np.minimum(np.maximum(torques, -_TORQUE_LIMITS), _TORQUE_LIMITS).tolist()
                world.setJointMotorControlArray(
                    self.arm, _JOINTS, pybullet.TORQUE_CONTROL, forces=torques
                )
                world.stepSimulation()
                joints = world.getJointStates(self.arm, _SENSED)
                forces.append(joints[7][2][:3])
            self.force = max(self.force, float(np.linalg.norm(np.mean(forces, axis=0))) / SCALE)
            self._sense()
