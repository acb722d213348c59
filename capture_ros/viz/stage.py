"""Where RViz's camera stands, and where a place on its screen is in the world.

Places on the screen are in heights of the window, from the middle of the scene, with y up.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.viz.shapes import Camera

SCENE_WIDTH = 1.18  # the legend has the rest of the window, to the left
PANEL_WIDTH = 0.54
ABOVE = 1.57  # the pitch that looks straight down
NEAR = 0.05  # a `slack` that keeps the robot near the middle
_HALF_FIELD = math.radians(22.5)  # of RViz's camera, from the middle to the top
_MARGIN = 1.12


class Stage(NamedTuple):
    """What RViz shows: `height` metres from bottom to top, around a `centre` (3,).

    The camera looks down by `pitch`, from the bearing `yaw`. It stays where it is until the robot
    is further from the middle than `slack` times the height.
    """

    centre: tuple[float, float, float]
    height: float
    pitch: float = ABOVE
    yaw: float = -math.pi / 2
    slack: float = SCENE_WIDTH / 2

    @classmethod
    def of_camera(cls, camera: Camera) -> "Stage":
        """The stage that holds all that a picture's `camera` shows."""
        centre = np.zeros(3)
        centre[[*camera.axes]] = camera.centre
        x, y, z = centre.tolist()
        height = _MARGIN * max(camera.height, camera.width / SCENE_WIDTH)
        pitch = 0.0 if 2 in camera.axes else ABOVE
        return cls((x, y, z), float(height), pitch, 0.0 if camera.axes[0] else -math.pi / 2)

    @property
    def distance(self) -> float:
        """Metres from the camera to what it looks at."""
        return self.height / 2 / math.tan(_HALF_FIELD)

    @property
    def axes(self) -> Array:
        """The unit vectors (3, 3) to the right, up, and towards the camera."""
        right = np.array([-math.sin(self.yaw), math.cos(self.yaw), 0])
        level = math.cos(self.pitch)
        back = np.array([level * right[1], -level * right[0], math.sin(self.pitch)])
        return np.array([right, np.cross(back, right), back])

    @property
    def focal_point(self) -> Array:
        """The middle (3,) of the window, from the centre."""
        return -PANEL_WIDTH / 2 * self.height * self.axes[0]

    def _share(self, layer: float) -> float:
        """Of the distance, to a `layer`. Over a floor it lies low, to pan and zoom with it."""
        return (0.95 if self.pitch >= ABOVE else 0.2) * (1 - 0.002 * layer)

    def metres(self, length: float, layer: float) -> float:
        """The size in the world of a `length` on the screen, in a `layer`."""
        return length * self.height * self._share(layer)

    def in_front(self, places: ArrayLike, layer: float) -> Array:
        """Points (n, 3), from the centre, that cover the scene at `places` (n, 2) on the screen.

        A higher `layer` covers a lower one.
        """
        share = self._share(layer)
        offsets = (np.reshape(places, (-1, 2)) + np.array([PANEL_WIDTH / 2, 0])) * self.height
        towards_camera = (1 - share) * self.distance * self.axes[2]
        return self.focal_point + towards_camera + share * offsets @ self.axes[:2]

    def following(self, point: Array) -> "Stage":
        """The stage, moved as little as keeps a `point` (3,) within its slack.

        A point that is further off than the whole height is put in the middle.
        """
        offset = point - self.centre
        if self.pitch >= ABOVE:
            offset[2] = 0
        reach = self.slack * self.height if np.abs(offset).max() < self.height else 0
        x, y, z = (self.centre + offset - offset.clip(-reach, reach)).tolist()
        return self._replace(centre=(x, y, z))
