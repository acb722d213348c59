"""Where the usual message types keep their quantities."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from capture_ros.files.bag_files import Bag
from capture_ros.files.fields import frame_name
from capture_ros.tasks.from_bag.topics import Topic, kind_of, read_topic


def _pose(position: str, orientation: str) -> dict[str, str]:
    return {
        **{axis: f"{position}.{axis}" for axis in "xyz"},
        "heading": f"yaw({orientation})",
        "roll": f"roll({orientation})",
        "pitch": f"pitch({orientation})",
    }


def _twist(prefix: str) -> dict[str, str]:
    return {
        **{f"v{axis}": f"{prefix}linear.{axis}" for axis in "xyz"},
        **{f"w{axis}": f"{prefix}angular.{axis}" for axis in "xyz"},
    }


def _ackermann(prefix: str) -> dict[str, str]:
    return {
        "vx": f"{prefix}speed",
        "steering": f"{prefix}steering_angle",
        "acceleration": f"{prefix}acceleration",
    }


_WITH_COVARIANCE = _pose("pose.pose.position", "pose.pose.orientation")
POSES = {
    "Odometry": _WITH_COVARIANCE | _twist("twist.twist."),
    "PoseStamped": _pose("pose.position", "pose.orientation"),
    "PoseWithCovarianceStamped": _WITH_COVARIANCE,
    "TransformStamped": _pose("transform.translation", "transform.rotation"),
}
TWISTS = {
    "Twist": _twist(""),
    "TwistStamped": _twist("twist."),
    "TwistWithCovarianceStamped": _twist("twist.twist."),
}
ACKERMANN = {"AckermannDrive": _ackermann(""), "AckermannDriveStamped": _ackermann("drive.")}
TRANSFORMS = ("TFMessage", "tfMessage")
NUMBERS = ("Float64MultiArray", "Float32MultiArray", "Float64")
JOINTS = ("JointState", "JointTrajectory", *NUMBERS)
_FIXED = POSES | TWISTS | ACKERMANN | {"Float64": {"0": "data"}}
_FIXED_FRAME = re.compile(r"odom|map|world", re.IGNORECASE)
_MESSAGES_TO_NAME_JOINTS = 2000


def read_usual(bag: Bag, name: str) -> list[Topic]:
    """The topic `name` of `bag`, which is of one of the types above, unless it holds nothing.

    /tf gives one for each frame that may be a robot's. A joint's quantities are called
    `position JOINT`, `velocity JOINT` and `effort JOINT`, and an array's go by their indices.
    """
    kind = kind_of(bag, name)
    if kind in TRANSFORMS:
        return [_transform(bag, name, child) for child in _robot_frames(bag, name)]
    fields = _FIXED.get(kind) or dict(_joint_fields(bag, name))
    return [read_topic(bag, name, fields)] if fields else []


def _joint_fields(bag: Bag, name: str) -> Iterator[tuple[str, str]]:
    kind = kind_of(bag, name)
    for _, message in islice(bag.messages(name), _MESSAGES_TO_NAME_JOINTS):
        if kind in NUMBERS:
            yield from ((str(index), f"data[{index}]") for index in range(len(message.data)))
        elif kind == "JointState":
            for part in ("position", "velocity", "effort"):
                for index, joint in enumerate(message.name[: len(getattr(message, part))]):
                    yield f"{part} {joint}", f"{part}[{index if joint.isdigit() else joint}]"
        elif len(message.points) == 1:  # a longer trajectory is a plan, and not an action
            for index, joint in enumerate(message.joint_names):
                yield f"position {joint}", f"points[0].positions[{index}]"


def _robot_frames(bag: Bag, name: str) -> list[str]:
    """The frames whose parent stands still, as odom does, and which do not stand still too."""
    links = {
        (link.header.frame_id, frame_name(link.child_frame_id))
        for _, message in bag.messages(name)
        for link in message.transforms
    }
    children = {child for parent, child in links if _FIXED_FRAME.search(parent)}
    return sorted(child for child in children if not _FIXED_FRAME.search(child))


def _transform(bag: Bag, name: str, child: str) -> Topic:
    links = (
        (recorded, link)
        for recorded, message in bag.messages(name)
        for link in message.transforms
        if frame_name(link.child_frame_id) == child
    )
    topic = read_topic(bag, name, POSES["TransformStamped"], links)
    link = f"transforms[{child}].transform"
    return replace(topic, fields=_pose(f"{link}.translation", f"{link}.rotation"), child=child)
