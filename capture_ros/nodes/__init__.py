"""Thin ROS 2 nodes. Each declares parameters, converts messages and calls the library."""

from importlib.util import find_spec


def ros_is_available() -> bool:
    """Whether both rclpy and this package's generated messages can be imported."""
    messages = find_spec("capture_ros.msg")
    return bool(find_spec("rclpy") and messages and messages.origin)
