"""The hinged board and its marble in PyBullet."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.labyrinth.board import GRAVITY, TILT_LIMIT
from capture_ros.robots.labyrinth.maze_file import Maze
from capture_ros.robots.labyrinth.walls import wall_table
from capture_ros.sim.bullet import World, pybullet

TICK = 0.004  # s
MAX_PENETRATION = 1 / 4  # ball radii by which the solver may let the ball into a wall
_ROLLING = 5 / 7  # a solid ball's acceleration, over a sliding one's
_MIN_SUBSTEPS = 2
_MAX_SIZE_WITHOUT_LID = 50  # ball radii; a larger board's ends would throw the ball over the walls
_SCALED_RADIUS = 0.6  # Bullet's tolerances suit a ball of this size, so lengths are scaled to it
_WALL_RESTITUTION = 0.5
_WALL_FRICTION = 0.15
_FLOOR_FRICTION = 0.6
_HINGES = [0, 1]
_FLOOR_LINK = 1
_WALLS_LINK = 2

_INERTIAL = """<inertial><mass value="1e4"/>
  <inertia ixx="1e6" iyy="1e6" izz="1e6" ixy="0" ixz="0" iyz="0"/></inertial>"""
_URDF = """<robot name="board">
  <link name="base">{inertial}</link>
  <link name="frame">{inertial}</link>
  <link name="floor">{inertial}{floor}</link>
  <link name="walls">{inertial}{walls}</link>
  <joint name="frame" type="continuous">
    <parent link="base"/><child link="frame"/><axis xyz="0 1 0"/></joint>
  <joint name="floor" type="continuous">
    <parent link="frame"/><child link="floor"/><axis xyz="-1 0 0"/></joint>
  <joint name="walls" type="fixed">
    <parent link="floor"/><child link="walls"/><axis xyz="0 0 1"/></joint>
</robot>"""


def _board_urdf(maze: Maze, scale: float) -> str:
    """Two hinges through the middle of the floor's top face. The plant detects falls into holes."""

    def box(centre: tuple[float, ...], size: tuple[float, ...], yaw: float = 0) -> str:
        xyz, sides = (" ".join(str(float(v * scale)) for v in vector) for vector in (centre, size))
        shape = f'<geometry><box size="{sides}"/></geometry>'
        return f'<collision><origin xyz="{xyz}" rpy="0 0 {yaw}"/>{shape}</collision>\n'

    width, height = maze.size
    radius = maze.ball_radius
    walls = "".join(
        box(
            (x - width / 2, y - height / 2, radius),
            (2 * half_length, 2 * half_thickness, 6 * radius),
            math.atan2(sin, cos),
        )
        for x, y, cos, sin, half_length, half_thickness in wall_table(maze)
    )
    slab = (2 * width, 2 * height, 4 * radius)
    if max(maze.size) > _MAX_SIZE_WITHOUT_LID * radius:
        walls += box((0, 0, 4.5 * radius), slab)
    return _URDF.format(inertial=_INERTIAL, floor=box((0, 0, -2 * radius), slab), walls=walls)


class Rig:
    """The mechanics of `maze`, with no noise or limits, in SI units and in the board's frame.

    Attributes:
        tilts: The angles of the two hinges.
    """

    def __init__(self, maze: Maze) -> None:
        self._world = World()
        self._scale = _SCALED_RADIUS / maze.ball_radius
        self._urdf = _board_urdf(maze, self._scale)
        self._middle = np.array(maze.size) / 2
        top_speed = math.sqrt(2 * _ROLLING * GRAVITY * TILT_LIMIT * max(maze.size))
        substeps = math.ceil(top_speed * TICK / (MAX_PENETRATION * maze.ball_radius))
        self._substeps = max(substeps, _MIN_SUBSTEPS)

    def place(self, position: Array, velocity: Array, tilts: Array) -> None:
        """Start a new world, with a ball rolling at `position` and `velocity` under `tilts`.

        Each is (2,). Nothing is left of the last episode.
        """
        world = self._world
        world.reset(
            fixedTimeStep=TICK,
            numSubSteps=self._substeps,
            restitutionVelocityThreshold=0.002 * self._scale,
        )
        flags = pybullet.URDF_USE_INERTIA_FROM_FILE
        self._board = world.load_urdf_text(self._urdf, useFixedBase=True, flags=flags)
        self.tilts = tuple(tilts.tolist())
        for hinge, tilt in enumerate(self.tilts):
            world.resetJointState(self._board, hinge, tilt)
        axes = np.array(self._axes())
        shape = world.createCollisionShape(pybullet.GEOM_SPHERE, radius=_SCALED_RADIUS)
        centre = np.append((position - self._middle) * self._scale, _SCALED_RADIUS) @ axes
        self._ball = world.createMultiBody(1.0, shape, -1, centre, useMaximalCoordinates=True)
        linear = velocity * self._scale @ axes[:2]
        world.resetBaseVelocity(self._ball, linear, np.cross(axes[2], linear) / _SCALED_RADIUS)
        surfaces = [
            (self._ball, -1, 1.0, 1.0),
            (self._board, _FLOOR_LINK, _FLOOR_FRICTION, 0.0),
            (self._board, _WALLS_LINK, _WALL_FRICTION, _WALL_RESTITUTION),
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
        self.set_disturbance(0.0, 0.0)

    def set_disturbance(self, x: float, y: float) -> None:
        """From now on, add `x` and `y` to the rolling ball's acceleration."""
        self._world.setGravity(*(v * self._scale for v in (x / _ROLLING, y / _ROLLING, -GRAVITY)))

    def set_friction(self, walls: float, drag: float) -> None:
        """Until the next `place`, set the `walls`' coefficient, and the ball's `drag` in 1/s."""
        self._world.changeDynamics(self._board, _WALLS_LINK, lateralFriction=walls)
        # Bullet scales a velocity by (1 - damping) each second.
        damping = -math.expm1(-drag)
        self._world.changeDynamics(self._ball, -1, linearDamping=damping, angularDamping=damping)

    def tick(self, tilt_x: float, tilt_y: float) -> None:
        """Simulate one TICK, during which the hinges are driven to `tilt_x` and `tilt_y`."""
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
        """The x and y of the ball's centre."""
        x, y, z = self._world.getBasePositionAndOrientation(self._ball)[0]
        x_axis, y_axis, _ = self._axes()
        return (
            (x * x_axis[0] + z * x_axis[2]) / self._scale + self._middle[0],
            (x * y_axis[0] + y * y_axis[1] + z * y_axis[2]) / self._scale + self._middle[1],
        )

    def velocity(self) -> Array:
        """The rate of change (2,) of `position`."""
        axes = np.array(self._axes())
        centre = self._world.getBasePositionAndOrientation(self._ball)[0]
        board_rotation = self._rates[0] * np.array([0, 1, 0]) - self._rates[1] * axes[0]
        relative = self._world.getBaseVelocity(self._ball)[0] - np.cross(board_rotation, centre)
        return axes[:2] @ relative / self._scale

    def _axes(self) -> tuple[tuple[float, float, float], ...]:
        """The board's x, y and z axes in the world."""
        sx, sy = map(math.sin, self.tilts)
        cx, cy = map(math.cos, self.tilts)
        return (cx, 0.0, -sx), (-sx * sy, cy, -cx * sy), (sx * cy, sy, cx * cy)
