"""The peg task, drawn as a section through the hole's axis."""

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
from capture_ros.viz.shapes import Camera, Colour, Shape, planar

_DARK = (0.25, 0.25, 0.28, 1.0)
_OUTLINES = 4  # of each kind in a region
_FINGER_HEIGHT = 0.035  # m over the tip


def _upright(name: str, geometry: shapely.Geometry, layer: int, colour: Colour) -> Shape:
    """Geometry in (x, z), with higher layers nearer to a viewer on the -y side."""
    flat = planar(name, geometry, -layer * 1e-4, colour)
    return flat._replace(points=flat.points[:, [0, 2, 1]])


def _rectangle(pose: Array, left: float, right: float, bottom: float, top: float) -> Array:
    """The (x, z) corners of a rectangle in the peg's frame."""
    sin = np.sin(pose[2])
    cos = np.cos(pose[2])
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    return pose[:2] + corners @ [[cos, -sin], [sin, cos]]


class PegView(View):
    """The whole arm of `task`, the peg over the hole, and a close-up that follows the tip."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.stroke = 8e-5

    def embed(self, configurations: Array) -> Array:
        """The tips (n, 3) of the poses `configurations` (n, 3), in front of everything else."""
        return np.insert(configurations[:, :2], 1, -1e-3, axis=1)

    def scene(self) -> list[Shape]:
        """The table, and the block with its hole."""
        hole = shapely.box(-HOLE_RADIUS, 0, HOLE_RADIUS, 1)
        block = shapely.box(-0.1, BASE[1], 0.1, HOLE_DEPTH).difference(hole)
        table = shapely.box(BASE[0] - 0.15, BASE[1] - 0.03, 0.2, BASE[1])
        return [
            _upright("table", table, 0, (0.45, 0.3, 0.18, 1.0)),
            _upright("block", block, 0, (0.91, 0.85, 0.73, 1.0)),
        ]

    def robot(self, state: Array) -> list[Shape]:
        """The arm's links and joints, the hand, and the peg, at the pose in `state`."""
        pose = state[:3]
        chain = skeleton(pose)
        peg = _rectangle(pose, -PEG_RADIUS, PEG_RADIUS, 0, PEG_LENGTH)
        hand = shapely.union(
            shapely.Polygon(_rectangle(pose, -0.01, 0.01, _FINGER_HEIGHT, 0.08)),
            shapely.Polygon(_rectangle(pose, -0.03, 0.03, 0.075, HAND_TO_TIP)),
        )
        links = shapely.LineString(chain).buffer(0.045, cap_style="flat")
        joints = shapely.MultiPoint(chain[1:4]).buffer(0.03)
        return [
            _upright("links", links, 1, (0.82, 0.83, 0.85, 1.0)),
            _upright("joints", joints, 2, _DARK),
            _upright("hand", hand, 2, _DARK),
            _upright("peg", shapely.Polygon(peg), 3, (0.72, 0.74, 0.78, 1.0)),
        ]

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
