"""What a wheeled robot sees: the topics `scan`, `points` and `map`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, PointCloud2

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.clocks import to_stamp
from capture_ros.files.fields import frame_name
from capture_ros.files.samples import nanoseconds
from capture_ros.nodes.base import LATCHED, StackNode
from capture_ros.nodes.convert import sensors as convert
from capture_ros.nodes.listening import drain
from capture_ros.nodes.odometry import Odometry
from capture_ros.nodes.robot_clock import RobotClock
from capture_ros.nodes.transforms import Transforms
from capture_ros.nodes.waiting import Waiter
from capture_ros.world import OccupancyMap, Scan

_RANGERS = {"scan": LaserScan, "points": PointCloud2}
_FIXED_FRAMES = ("map", "odom", "world")
Pose = tuple[float, float, float]


@dataclass
class _Heard:
    """A sensor's newest message. It is converted only when a step needs it, and only once."""

    message: Any
    stamp: int = 0
    arrival: int = 0
    fault: str = ""
    scan: Scan | None = None


class Sensors:
    """Listens for `node` to the topics that its `sensors` parameter lists, or else to all three.

    Each frame on a topic is one sensor. Once a sensor has given a scan, it must go on. The
    robot's `clock` times the scans, and its `odometry` places them.
    """

    def __init__(self, node: StackNode[Any], clock: RobotClock, odometry: Odometry) -> None:
        self._node = node
        self._clock = clock
        self._odometry = odometry
        self._transforms = Transforms(node)
        self._waiter = Waiter(node)
        self._heard: dict[tuple[str, str], _Heard] = {}
        self._working: set[tuple[str, str]] = set()
        self._grid: OccupancyGrid | None = None
        self._map: tuple[OccupancyMap, str, Array] | None = None  # with its frame and origin
        self._map_fault = ""
        self._required = node.settings.required_sensors
        used = self._required or (*_RANGERS, "map")
        self._subscriptions = {
            topic: node.listen(
                form, topic, partial(self._on_ranges, topic), qos_profile_sensor_data
            )
            for topic, form in _RANGERS.items()
            if topic in used
        }
        if "map" in used:  # neither kind of subscription hears all of both kinds of publisher
            group = MutuallyExclusiveCallbackGroup()  # other callbacks run while a map is read
            for qos in (LATCHED, qos_profile_sensor_data):
                node.listen(OccupancyGrid, "map", self._on_map, qos, callback_group=group)

    def forget(self) -> None:
        """Drop all that has a stamp, as the clock has restarted."""
        self._transforms.forget()
        for heard in self._heard.values():
            heard.fault = "nothing has come since the clock restarted"

    def catch_up(self) -> None:
        """Read every scan, cloud and transform that is waiting."""
        self._transforms.catch_up()
        for topic, subscription in self._subscriptions.items():
            drain(subscription, partial(self._on_ranges, topic))

    def _on_ranges(self, topic: str, message: Any) -> None:
        heard = _Heard(message)
        try:
            heard.stamp = self._clock.accept(nanoseconds(message.header.stamp))
        except InputError as error:
            heard.fault = str(error)
        heard.arrival = self._clock.now()
        self._heard[topic, frame_name(message.header.frame_id)] = heard

    async def _on_map(self, message: OccupancyGrid) -> None:
        last, self._grid = self._grid, message
        if last and _contents(last) == _contents(message):
            return
        try:
            origin = convert.matrix(message.info.origin.position, message.info.origin.orientation)
            # A large map takes longer than a period, in which commands must still be checked.
            threshold = self._node.settings.occupied
            occupancy = await self._waiter.in_thread(convert.occupancy, message, threshold)
        except InputError as error:
            self._map_fault = str(error)
        else:
            self._map = occupancy, frame_name(message.header.frame_id), origin
            self._map_fault = ""

    def scans(self) -> list[Scan]:
        """Each sensor's newest. Raises InputError if one is invalid, or too little has come."""
        oldest = self._clock.now() - to_stamp(self._node.settings.timeout)
        for key in self._heard.keys() - self._working:
            if self._heard[key].arrival < oldest:  # a wrong frame, which has been mended
                del self._heard[key]
        present = {topic for topic, _ in self._heard}
        if self._map or self._map_fault:
            present.add("map")
        if missing := [topic for topic in self._required if topic not in present]:
            raise InputError(f"nothing has come on {' or '.join(missing)}")
        if not present:
            raise InputError("nothing has come on scan, points or map")
        return [self._scan(*key, heard) for key, heard in self._heard.items()]

    def _scan(self, topic: str, frame: str, heard: _Heard) -> Scan:
        name = frame if topic == "scan" else f"{frame} on {topic}".strip()
        try:
            if heard.fault:
                raise InputError(heard.fault)
            if heard.scan is None:
                heard.scan = self._converted(heard, frame, name)
                self._working.add((topic, frame))
        except InputError as error:
            raise error.within(topic) from None
        return heard.scan

    def _converted(self, heard: _Heard, frame: str, name: str) -> Scan:
        settings = self._node.settings
        heights = settings.min_height, settings.max_height
        mount = self._matrix(self._odometry.base_frame, frame, heard.stamp, settings.timeout)
        if isinstance(heard.message, LaserScan):
            sweep = convert.sweep(heard.message, heard.stamp, heard.arrival)
            return sweep.scan(mount, self._odometry.track, heights, name)
        points = convert.points(heard.message)
        if frame == self._node.frame or frame in _FIXED_FRAMES:  # no sensor is at that origin
            points, mount = points @ mount[:3, :3].T + mount[:3, 3], np.eye(4)
        footprint = self._node.task.spec.footprint
        return Scan.from_points(points, mount, heights, name, heard.stamp, footprint)

    def map(self) -> tuple[OccupancyMap, Pose] | None:
        """Any map, with its pose in the odometry's frame. Raises InputError if it is unusable."""
        try:
            if self._map_fault:
                raise InputError(self._map_fault)
            if self._map is None:
                return None
            occupancy, frame, origin = self._map
            return occupancy, convert.planar(self.to_odometry(frame) @ origin)
        except InputError as error:
            raise error.within("map") from None

    def to_odometry(self, frame: str) -> Array:
        """The transform (4, 4) from `frame` to the odometry's, now. Raises InputError if none."""
        return self._matrix(self._node.frame, frame, self._odometry.track.newest)

    def _matrix(self, target: str, source: str, stamp: int, oldest: float = 1.0) -> Array:
        if source in ("", target):
            return np.eye(4)
        found = self._transforms.find(target, source, stamp, to_stamp(oldest))
        return convert.matrix(found.translation, found.rotation)


def _contents(grid: OccupancyGrid) -> tuple[object, ...]:
    """All but its stamps, as a map is often sent again unchanged."""
    info = grid.info
    return grid.header.frame_id, info.origin, info.resolution, info.width, grid.data
