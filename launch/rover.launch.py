"""A simulated `rover` on standard topics, with the `planner` behind the `shield`."""

from capture_ros.nodes.launching import demo_launch


def generate_launch_description():
    """The entry point of `ros2 launch`."""
    return demo_launch("rover")
