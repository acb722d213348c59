"""The `shield` between any controller and a robot, for `task:=` and `fitted:=`."""

from capture_ros.nodes.launching import server_launch


def generate_launch_description():
    """The entry point of `ros2 launch`."""
    return server_launch("shield", "shield")
