"""The hinged board and its marble in PyBullet."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.labyrinth.board import GRAVITY, TILT_LIMIT
from capture_ros.robots.labyrinth.maze_file import Maze
from capture_ros.robots.labyrinth.walls import wall_table
from capture_ros.sim.bullet import World, pybullet

TICK = 0.004
ROLLING = 5 / 7
SINKING = 1 / 4  # radii by which the solver may let the ball into a wall
_FEWEST_SUBSTEPS = 2
_OPEN_TOP = 50  # radii; the ends of a larger board would throw the ball over the walls
_BALL = 0.6  # Bullet's tolerances suit bodies of about this radius, so lengths are scaled to it
_WALL_RESTITUTION = 0.5
_WALL_FRICTION = 0.15
_FLOOR_FRICTION = 0.6
_HINGES, _FLOOR, _WALLS = [0, 1], 1, 2


def _board_urdf(maze: Maze, scale: float) -> str:
    """Two hinges through the middle of the floor's top face. Holes are judged, not modelled."""

    def box(centre: tuple[float, ...], size: tuple[float, ...], yaw: float = 0) -> str:
        xyz, sides = (" ".join(str(float(v * scale)) for v in part) for part in (centre, size))
        shape = f'<geometry><box size="{sides}"/></geometry>'
        return f'<collision><origin xyz="{xyz}" rpy="0 0 {yaw}"/>{shape}</collision>\n'

    def link(name: str, shapes: str = "") -> str:
        inertia = '<inertia ixx="1e6" iyy="1e6" izz="1e6" ixy="0" ixz="0" iyz="0"/>'
        return (
            f'<link name="{name}"><inertial><mass value="1e4"/>{inertia}</inertial>{shapes}</link>'
        )

    def joint(parent: str, child: str, form: str, axis: str = "0 0 1") -> str:
        ends = f'<parent link="{parent}"/><child link="{child}"/>'
        return f'<joint name="{child}" type="{form}">{ends}<axis xyz="{axis}"/></joint>'

    (width, height), radius = maze.size, maze.ball_radius
    walls = "".join(
        box(
            (x - width / 2, y - height / 2, radius),
            (2 * half_length, 2 * half_thickness, 6 * radius),
            math.atan2(sin, cos),
        )
        for x, y, cos, sin, half_length, half_thickness in wall_table(maze)
    )
    floor = box((0, 0, -2 * radius), (2 * width, 2 * height, 4 * radius))
    if max(maze.size) > _OPEN_TOP * radius:
        walls += box((0, 0, 4.5 * radius), (2 * width, 2 * height, 4 * radius))  # a lid
    parts = [link("base"), link("frame"), link("floor", floor), link("walls", walls)]
    parts += [
        joint("base", "frame", "continuous", "0 1 0"),
        joint("frame", "floor", "continuous", "-1 0 0"),
        joint("floor", "walls", "fixed"),
    ]
    return f'<robot name="board">{"".join(parts)}</robot>'


class Rig:
    """The mechanics alone, with no noise or limits. Positions are in the board's frame."""

    def __init__(self, maze: Maze) -> None:
        self._world, self._scale = World(), _BALL / maze.ball_radius
        self._urdf, self._middle = _board_urdf(maze, self._scale), np.array(maze.size) / 2
        top_speed = math.sqrt(2 * ROLLING * GRAVITY * TILT_LIMIT * max(maze.size))
        needed = math.ceil(top_speed * TICK / (SINKING * maze.ball_radius))
        self._substeps = max(needed, _FEWEST_SUBSTEPS)

    def place(self, position: Array, velocity: Array, tilts: Array) -> None:
        """Put a rolling ball in a new world, where nothing is left of the last episode."""
        world = self._world
        world.resetSimulation()
        world.setPhysicsEngineParameter(
            fixedTimeStep=TICK,
            numSubSteps=self._substeps,
            restitutionVelocityThreshold=0.002 * self._scale,
            deterministicOverlappingPairs=1,
            enableFileCaching=0,
        )
        flags = pybullet.URDF_USE_INERTIA_FROM_FILE
        self._board = world.load_urdf_text(self._urdf, useFixedBase=True, flags=flags)
        self.tilts = (float(tilts[0]), float(tilts[1]))
        for hinge, tilt in zip(_HINGES, self.tilts, strict=True):
            world.resetJointState(self._board, hinge, tilt)
        axes = np.array(self._axes())
        shape = world.createCollisionShape(pybullet.GEOM_SPHERE, radius=_BALL)
        centre = np.append((position - self._middle) * self._scale, _BALL) @ axes
        self._ball = world.createMultiBody(1.0, shape, -1, centre, useMaximalCoordinates=True)
        speed = velocity * self._scale @ axes[:2]
        world.resetBaseVelocity(self._ball, speed, np.cross(axes[2], speed) / _BALL)
        surfaces = [
            (self._ball, -1, 1.0, 1.0),
            (self._board, _FLOOR, _FLOOR_FRICTION, 0.0),
            (self._board, _WALLS, _WALL_FRICTION, _WALL_RESTITUTION),
        ]
        for body, link, friction, restitution in surfaces:
            world.changeDynamics(
                body,
                link,
                lateralFriction=friction,
                restitution=restitution,
                linearDamping=0,
                angularDamping=0,
                contactProcessingThreshold=0,
            )
        self._rates = (0.0, 0.0)
        self.push(0.0, 0.0)

    def push(self, x: float, y: float) -> None:
        """From now on, accelerate the rolling ball by this much more, in m/s²."""
        self._world.setGravity(*(v * self._scale for v in (x / ROLLING, y / ROLLING, -GRAVITY)))

    def set_friction(self, walls: float, drag: float) -> None:
        """Until the next `place`: the walls' coefficient, and a drag on the ball in 1/s."""
        self._world.changeDynamics(self._board, _WALLS, lateralFriction=walls)
        # Bullet scales a velocity by (1 - damping) each second.
        damping = -math.expm1(-drag)
        self._world.changeDynamics(self._ball, -1, linearDamping=damping, angularDamping=damping)

    def tick(self, tilt_x: float, tilt_y: float) -> None:
        """Drive the hinges to these tilts during one TICK."""
        self._rates = ((tilt_x - self.tilts[0]) / TICK, (tilt_y - self.tilts[1]) / TICK)
        self._world.setJointMotorControlArray(
            self._board,
            _HINGES,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=self._rates,
            forces=(1e12, 1e12),
        )
        self._world.stepSimulation()
        first, second = self._world.getJointStates(self._board, _HINGES)
        self.tilts = (first[0], second[0])

    def position(self) -> tuple[float, float]:
        """The ball's centre."""
        x, y, z = self._world.getBasePositionAndOrientation(self._ball)[0]
        along_x, along_y, _ = self._axes()
        return (
            (x * along_x[0] + z * along_x[2]) / self._scale + self._middle[0],
            (x * along_y[0] + y * along_y[1] + z * along_y[2]) / self._scale + self._middle[1],
        )

    def velocity(self) -> Array:
        """The rate of change of `position`."""
        axes = np.array(self._axes())
        centre = self._world.getBasePositionAndOrientation(self._ball)[0]
        turning = self._rates[0] * np.array([0, 1, 0]) - self._rates[1] * axes[0]
        relative = self._world.getBaseVelocity(self._ball)[0] - np.cross(turning, centre)
        return axes[:2] @ relative / self._scale

    def _axes(self) -> tuple[tuple[float, float, float], ...]:
        """The board's x, y and z axes in the world."""
        (sx, sy), (cx, cy) = map(math.sin, self.tilts), map(math.cos, self.tilts)
        return (cx, 0.0, -sx), (-sx * sy, cy, -cx * sy), (sx * cy, sy, cx * cy)
