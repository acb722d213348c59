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
FRICTION = 0.3
# For x, y, z and turns about them. The three that hold the peg in the plane are stiffer.
STIFFNESS = np.array([500.0, 2000.0, 500.0, 30.0, 5.0, 10.0])
DAMPING = np.array([100.0, 150.0, 100.0, 2.0, 2.0, 0.4])
_BLOCKS, _STEPS = 6, 11  # to a period: the Jacobian is renewed for each block of 1 ms steps
_SIDES, _MARGIN = 32, 1e-5
_JOINTS, _PEG = list(range(7)), 9
_TORQUE_LIMITS = np.array([87.0] * 4 + [12.0] * 3)
_SENSED = [*_JOINTS, _PEG]
_IN_PLANE = [0, 2, 4]


@cache
def _panda_urdf(peg_radius: float) -> str:
    """PyBullet's Panda with a peg for fingers. Only the peg collides, so it has no meshes."""
    path, world = Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf"), World()
    body = world.loadURDF(str(path), useFixedBase=True)
    inertias = {
        world.getJointInfo(body, link)[12].decode(): world.getDynamicsInfo(body, link)[2]
        for link in range(world.getNumJoints(body))
    }
    robot = ElementTree.parse(path).getroot()
    for part in list(robot):
        name = part.get("name", "")
        if "finger" in name or "grasptarget" in name:
            robot.remove(part)
        for shape in part.findall("visual") + part.findall("collision"):
            part.remove(shape)
        for inertia in part.iter("inertia"):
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
    """The mechanics and the controller, in true units. Gravity is taken as fully compensated."""

    def __init__(self, period: float, peg_radius: float = PEG_RADIUS) -> None:
        self.world, self._period, self._urdf = World(), period, _panda_urdf(peg_radius)

    def place(self, pose: Array) -> None:
        """Put the peg at rest at [x, z, theta] in a new world."""
        world = self.world
        world.resetSimulation()
        world.setPhysicsEngineParameter(
            fixedTimeStep=self._period / (_BLOCKS * _STEPS),
            numSolverIterations=50,
            contactERP=0.3,
            contactBreakingThreshold=2e-4 * SCALE,
            deterministicOverlappingPairs=1,
            enableFileCaching=0,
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
        world.changeDynamics(self.arm, _PEG, lateralFriction=1, collisionMargin=_MARGIN * SCALE)
        world.enableJointForceTorqueSensor(self.arm, _PEG)
        self._build_hole()
        self.force = 0.0
        self._sense()

    def _build_hole(self) -> None:
        """A floor, and a ring of boxes that each lie outside one tangent of the hole."""
        self._add_box((0, 0, -0.005), (0.02, 0.02, 0.005), 0)
        for side in range(_SIDES):
            angle = 2 * math.pi * side / _SIDES
            # The two boxes in the plane of motion are large, so that the top face has no seam.
            depth, width = (0.05, 0.02) if side % (_SIDES // 2) == 0 else (0.001, 0.0006)
            middle = HOLE_RADIUS + depth
            centre = (middle * math.cos(angle), middle * math.sin(angle), HOLE_DEPTH / 2 - 0.001)
            self._add_box(centre, (depth, width, HOLE_DEPTH / 2 + 0.001), angle)

    def _add_box(self, centre: tuple[float, ...], half: tuple[float, ...], yaw: float) -> None:
        world = self.world
        shape = world.createCollisionShape(pybullet.GEOM_BOX, halfExtents=np.multiply(half, SCALE))
        turn = (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
        place = np.multiply(centre, SCALE)
        body = world.createMultiBody(0, shape, -1, place, turn, useMaximalCoordinates=True)
        world.changeDynamics(body, -1, lateralFriction=FRICTION, collisionMargin=_MARGIN * SCALE)

    def _sense(self) -> None:
        """Read the joints, the tip's six coordinates, and their Jacobian (6, 7)."""
        joints = self.world.getJointStates(self.arm, _JOINTS)
        self.angles, self._rates = np.array([joint[:2] for joint in joints]).T
        centre, turn = self.world.getLinkState(self.arm, _PEG, computeForwardKinematics=True)[:2]
        axes = np.reshape(pybullet.getMatrixFromQuaternion(turn), (3, 3))
        up, tip = -axes[:, 2], (0, 0, PEG_LENGTH / 2 * SCALE)
        self.tip = np.append(
            np.divide(centre, SCALE) - up * PEG_LENGTH / 2,
            [-up[1], math.atan2(up[0], up[2]), axes[1, 0]],
        )
        still = [0.0] * 7
        moves, turns = self.world.calculateJacobian(
            self.arm, _PEG, tip, self.angles.tolist(), still, still
        )
        self._jacobian = np.vstack([np.divide(moves, SCALE), turns])

    def state(self) -> Array:
        """[x, z, theta], their rates, and the last period's peak contact force."""
        speeds = self._jacobian[_IN_PLANE] @ self._rates
        return np.array([*self.tip[_IN_PLANE], *speeds, self.force])

    def run(self, offset: Array, disturbance: Array) -> None:
        """One period with the target `offset` (3,) from the pose, and a force (2,) on the tip."""
        world, target, extra = self.world, np.zeros(6), np.zeros(6)
        target[_IN_PLANE], extra[[0, 2]] = self.tip[_IN_PLANE] + offset, disturbance
        self.force = 0.0
        spare = np.linalg.svd(self._jacobian)[2][-1]  # the elbow's swing, which moves no tip
        hold, limits = np.outer(spare, spare), _TORQUE_LIMITS * SCALE**2
        for _ in range(_BLOCKS):
            jacobian, origin = self._jacobian, self.angles
            wrench = STIFFNESS * (target - self.tip) + extra
            steady = jacobian.T @ wrench - 10 * hold[:, [0, 2, 4]] @ origin[[0, 2, 4]]
            springs = jacobian.T * STIFFNESS @ jacobian
            dampers = jacobian.T * DAMPING @ jacobian + 3 * hold
            gains = np.stack([springs, dampers], axis=2).reshape(7, 14) * SCALE**2
            bias = (steady + springs @ origin) * SCALE**2
            joints, felt = world.getJointStates(self.arm, _SENSED), []
            for _ in range(_STEPS):
                torques = bias - gains @ [value for joint in joints[:7] for value in joint[:2]]
                torques = np.minimum(np.maximum(torques, -limits), limits).tolist()
                world.setJointMotorControlArray(
                    self.arm, _JOINTS, pybullet.TORQUE_CONTROL, forces=torques
                )
                world.stepSimulation()
                joints = world.getJointStates(self.arm, _SENSED)
                felt.append(joints[7][2][:3])
            self.force = max(self.force, float(np.linalg.norm(np.mean(felt, axis=0))) / SCALE)
            self._sense()
