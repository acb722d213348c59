"""The peg task, with its block cut open through the hole's axis."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.regions import Region
from capture_ros.robots.peg.arm import BASE, HAND_TO_TIP, skeleton
from capture_ros.robots.peg.parts import HOLE_DEPTH, HOLE_RADIUS, PEG_LENGTH, PEG_RADIUS
from capture_ros.robots.peg.space import locate_poses
from capture_ros.tasks.task import Task
from capture_ros.tasks.view import View
from capture_ros.viz.colours import kind_colour
from capture_ros.viz.shapes import Camera, Shape, planar
from capture_ros.viz.solids import boxes, rod
from capture_ros.viz.stage import Stage

_DARK = (0.25, 0.25, 0.28, 1.0)
_OUTLINES = 4  # of each kind in a region
_FINGER_HEIGHT = 0.035  # m over the tip
_BLOCK = (0.1, 0.03)  # m from the hole's axis to its side, and to its back


def _in_plane(points: Array) -> Array:
    """`points` (n, 2) of x and z, as points (n, 3) in the plane y = 0."""
    return np.insert(points, 1, 0, axis=1)


def _block() -> list[Shape]:
    """The half of the block that is behind the hole's axis: the hole's wall, then the rest."""
    side, back = _BLOCK
    angles = np.linspace(0, np.pi, 13)
    rim = HOLE_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    low, high = (np.insert(rim, 2, z, axis=1) for z in (0, HOLE_DEPTH))
    wall = np.stack([low[1:], low[:-1], high[:-1], low[1:], high[:-1], high[1:]], axis=1)
    mouth = shapely.Polygon(rim)
    slot = shapely.box(-HOLE_RADIUS, 0, HOLE_RADIUS, 1)
    cut = planar("", shapely.box(-side, BASE[1], side, HOLE_DEPTH).difference(slot), 0, _DARK)
    top = planar("", shapely.box(-side, 0, side, back).difference(mouth), HOLE_DEPTH, _DARK)
    hole = np.vstack([*wall, planar("", mouth, 0, _DARK).points])
    block = np.vstack([cut.points[:, [0, 2, 1]], top.points])
    return [
        Shape("hole", "triangles", hole, (0.76, 0.66, 0.5, 1.0)),
        Shape("block", "triangles", block, (0.95, 0.89, 0.77, 1.0)),
    ]


def _rectangle(pose: Array, left: float, right: float, bottom: float, top: float) -> Array:
    """The (x, z) corners of a rectangle in the peg's frame."""
    sin = np.sin(pose[2])
    cos = np.cos(pose[2])
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    return pose[:2] + corners @ [[cos, -sin], [sin, cos]]


class PegView(View):
    """The whole arm of `task`, the peg over the hole, and a close-up that follows the tip."""

    labels: Mapping[str, str] = {"peg": "peg", "hole": "hole, cut open"}

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        (self._force,) = task.spec.axes(["force"])
        self.stroke = 8e-5

    def embed(self, configurations: Array) -> Array:
        """The tips (n, 3) of the poses `configurations` (n, 3), in front of everything else."""
        return np.insert(configurations[:, :2], 1, -1e-3, axis=1)

    def scene(self) -> list[Shape]:
        """The table, and the block with its hole."""
        lower = np.array([[BASE[0] - 0.15, -0.15, BASE[1] - 0.03]])
        upper = np.array([[0.2, 0.15, BASE[1]]])
        return [boxes("table", lower, upper, (0.45, 0.3, 0.18, 1.0)), *_block()]

    def robot(self, state: Array) -> list[Shape]:
        """The arm's links and joints, the hand, and the peg, at the pose in `state`."""
        pose = state[:3]
        chain = _in_plane(skeleton(pose))
        heights = [0, _FINGER_HEIGHT, PEG_LENGTH, 0.075, HAND_TO_TIP]
        axis = np.array([np.sin(pose[2]), 0, np.cos(pose[2])])
        tip, grip, end, palm, wrist = _in_plane(pose[None, :2]) + np.outer(heights, axis)
        beside = (PEG_RADIUS + 0.0035) * np.cross([0, 1, 0], axis)
        return [
            *(rod("links", *ends, 0.045, (0.82, 0.83, 0.85, 1.0), 8) for ends in pairwise(chain)),
            Shape("joints", "balls", chain[1:4], _DARK, 0.1),
            rod("hand", palm, wrist, 0.042, _DARK, 4),
            *(rod("hand", grip + at, palm + at, 0.005, _DARK, 4) for at in (beside, -beside)),
            rod("peg", tip, end, PEG_RADIUS, (0.62, 0.66, 0.72, 0.55), 16),
        ]

    def stage(self, state: Array) -> Stage:
        """The hole and the peg over it, from a little above and to one side, in any `state`."""
        return Stage((0.0, 0.0, 0.038), 0.1, pitch=0.25, yaw=-1.8, slack=1.0)

    def focus(self, shape: Shape) -> Array:
        """The tip's corners, of each outline in `shape`."""
        return shape.points.reshape(-1, 6, 3)[:, 2:4].reshape(-1, 3)

    def readout(self, state: Array) -> list[str]:
        """The force and the height of the tip in `state`."""
        return [f"Force {state[self._force]:.1f} N; {1e3 * state[1]:.1f} mm to go"]

    def cameras(self, state: Array) -> list[Camera]:
        """From the whole arm down to the tip at `state`."""
        return [
            Camera((0, 2), (-0.24, 0.33), 0.76, 0.8),
            Camera((0, 2), (0.0, 0.038), 0.08, 0.09),
            Camera((0, 2), (state[0], state[1] - 0.001), 0.018, 0.022),
        ]

    def region(self, region: Region) -> list[Shape]:
        """Outlines of the peg at a few poses of `region`, in their stratum's colour."""
        rng = np.random.default_rng(0)
        draws = rng.choice(region.particles, 200) + rng.normal(0, 1, (200, 3)) * region.scale
        # Random poses never lie in a contact stratum, so most are first pulled onto one.
        poses = np.vstack([locate_poses(draws, touch, 1e-3)[1] for touch in (0.0, 3e-4)])
        poses = poses[region.contains(poses)]
        kinds = region.space.locate(poses).kinds
        shapes = []
        for kind in np.unique(kinds):
            outlines = [
                _rectangle(pose, -PEG_RADIUS, PEG_RADIUS, 0, _FINGER_HEIGHT)[[3, 0, 0, 1, 1, 2]]
                for pose in poses[kinds == kind][:_OUTLINES]
            ]
            points = self.embed(np.concatenate(outlines))
            colour = kind_colour(kind, 0.8)
            shapes.append(Shape(self.kinds[kind], "lines", points, colour, self.stroke))
        return shapes
