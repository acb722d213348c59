"""The type of message that commands a robot, where the fields that a task maps tell it."""

from collections.abc import Iterable

_TWIST = {f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"}
_ACKERMANN = {"steering_angle", "steering_angle_velocity", "speed", "acceleration", "jerk"}
_FIELDS = {
    "geometry_msgs/msg/Twist": _TWIST,
    "geometry_msgs/msg/TwistStamped": {f"twist.{field}" for field in _TWIST},
    "ackermann_msgs/msg/AckermannDrive": _ACKERMANN,
    "ackermann_msgs/msg/AckermannDriveStamped": {f"drive.{field}" for field in _ACKERMANN},
}


def usual_type(fields: Iterable[str]) -> str | None:
    """The twist or Ackermann type that has all of these `fields`, if there is one."""
    wanted = {*fields}
    return next((name for name, known in _FIELDS.items() if wanted <= known), None)
