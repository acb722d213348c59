"""The `roa_verifier` alone, for `task:=` and `fitted:=`."""

from capture_ros.nodes.launching import server_launch


def generate_launch_description():
    """The entry point of `ros2 launch`."""
    return server_launch("roa", "roa_verifier")
