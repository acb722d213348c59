"""What a driver knows of its way: the map so far, the goal, and the fields that lead there."""

import math

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.planning.navigation.atlas import Atlas
from capture_ros.planning.navigation.goals import Progress, Target
from capture_ros.planning.navigation.grids import nearest_points
from capture_ros.planning.navigation.routing import Field, Router
from capture_ros.planning.navigation.scoring import ROOM, Body, Obstacles
from capture_ros.world.surroundings import Snapshot, Surroundings

_SURVEY_INTERVAL = 0.5  # seconds; the fine field is renewed twice as often
_SNAG_AHEAD = 5  # cells along the route
_MOST_SNAGS = 20
_SHOVE = 8.0  # the cost of staying where the robot was held up
_SHOVE_RADIUS = 1.0  # metres
_SHOVE_SECONDS = 3.0


class Guide:
    """Keeps the map and the route of a robot with this `body`, top `speed` and `surroundings`.

    Attributes:
        target: What it aims for.
        router: Has its route.
    """

    def __init__(self, body: Body, speed: float, surroundings: Surroundings) -> None:
        self._reach = body.radius + ROOM + 0.1
        self._surroundings = surroundings
        self._atlas = Atlas()
        self._views: dict[str, object] = {}
        self._progress = Progress()
        self._surveyed = self._refined = -math.inf
        self._stall = -math.inf, np.zeros(2)
        self.target = Target()
        self.router = Router(body.half_width, speed)

    def add_scans(self) -> None:
        """Put the scans that have come since the last call on the map."""
        for name, view in self._surroundings.views.items():
            if self._views.get(name) is not view:
                self._views[name] = view
                self._atlas.add(*view)

    def aim(self, goal: ArrayLike, position: Array) -> None:
        """Head from `position` for a `goal`, as `Target.update` takes them."""
        if self.target.update(goal, position):
            self._surveyed = -math.inf
            self._progress = Progress()
            self.router.snags = np.empty((0, 2))

    def scene(self, time: float, position: Array, snapshot: Snapshot) -> tuple[Obstacles, Field]:
        """The obstacles and the fine field around `position` at `time`, with this `snapshot`."""
        router = self.router
        points = self._points()
        if self._progress.is_held_up(time, position):
            ahead = router.route[min(_SNAG_AHEAD, len(router.route) - 1)]
            router.snags = np.vstack([router.snags[1 - _MOST_SNAGS :], ahead])
            if math.dist(position, self.target.aim) > _SHOVE_RADIUS:
                self._stall = time, position
        known = position, self.target.aim, self.target.ahead, points, snapshot
        if time - self._surveyed > 0.99 * _SURVEY_INTERVAL:
            self._surveyed, self._refined = time, -math.inf
            router.survey(*known)
        if time - self._refined > _SURVEY_INTERVAL / 2:
            self._refined = time
            self._field = router.near(*known)
            if self.is_held_up(time):
                _shove(self._field, self._stall[1])
        frame, values = self._field
        nearest = nearest_points(points, frame, values.shape, self._reach)[1]
        return (frame, nearest, points), self._field

    def is_held_up(self, time: float) -> bool:
        """Whether, at `time`, the robot is still to leave a place where it got nowhere."""
        return time - self._stall[0] < _SHOVE_SECONDS

    def _points(self) -> Array:
        """All the obstacles that are known (k, 2): those that were seen, and a given map's."""
        given = self._surroundings.map
        if not given:
            return self._atlas.points
        x, y, heading = self._surroundings.map_pose
        surface = given.surface.view(complex) * np.exp(1j * heading) + complex(x, y)
        return np.vstack([self._atlas.points, surface.view(float)])


def _shove(field: Field, place: Array) -> None:
    """Raise the `field` around a `place`, as the way on may first lead away from the goal."""
    (left, bottom, cell), values = field
    rows, columns = np.arange(len(values))[:, None], np.arange(values.shape[1])
    distances = np.hypot(left + cell * columns - place[0], bottom + cell * rows - place[1])
    values += _SHOVE * (1 - distances / _SHOVE_RADIUS).clip(min=0)
