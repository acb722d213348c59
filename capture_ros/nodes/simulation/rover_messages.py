"""The simulated rover's standard messages."""

import math
from array import array

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, TransformStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from capture_ros.arrays import Array
from capture_ros.world import Scan

MAP, ODOMETRY, BASE, LASER = "map", "odom", "base_link", "laser"


def _in_frame(header: Header, frame: str) -> Header:
    return Header(stamp=header.stamp, frame_id=frame)


def _pose(planar: Array) -> Pose:
    x, y, heading = planar.tolist()
    turn = Quaternion(z=math.sin(heading / 2), w=math.cos(heading / 2))
    return Pose(position=Point(x=x, y=y), orientation=turn)


def pose(header: Header, frame: str, planar: Array) -> PoseStamped:
    """A `planar` pose (3,) in a `frame`, at the time of `header`."""
    return PoseStamped(header=_in_frame(header, frame), pose=_pose(planar))


def transform(header: Header, parent: str, child: str, planar: Array) -> TransformStamped:
    """The frame `child` at a `planar` pose (3,) in `parent`, at the time of `header`."""
    message = TransformStamped(header=_in_frame(header, parent), child_frame_id=child)
    message.transform.translation.x, message.transform.translation.y = planar[:2].tolist()
    message.transform.rotation = _pose(planar).orientation
    return message


def odometry(header: Header, state: Array) -> Odometry:
    """A rover's `state` (6,), at the time of `header`."""
    message = Odometry(header=_in_frame(header, ODOMETRY), child_frame_id=BASE)
    message.pose.pose = _pose(state[:3])
    twist = message.twist.twist
    twist.linear.x, twist.linear.y, twist.angular.z = state[3:].tolist()
    return message


def scan(header: Header, frame: str, measured: Scan) -> LaserScan:
    """A scan of evenly spaced beams, all `measured` in a `frame` at the time of `header`."""
    first, second, *_, last = measured.angles.tolist()
    return LaserScan(
        header=_in_frame(header, frame),
        angle_min=first,
        angle_max=last,
        angle_increment=second - first,
        range_max=measured.range_max,
        ranges=array("f", measured.ranges.astype(np.float32).tobytes()),
    )
