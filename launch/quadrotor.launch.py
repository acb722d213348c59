"""The guarded flight: `plant`, `roa_verifier`, `trajectory_checker` and `navigator`."""

from capture_ros.nodes.launching import demo_launch


def generate_launch_description():
    """The entry point of `ros2 launch`."""
    return demo_launch("quadrotor")
