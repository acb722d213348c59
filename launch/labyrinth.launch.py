"""The marble labyrinth: `plant`, `predictor`, `region_server` and `planner`."""

from capture_ros.nodes.launching import demo_launch


def generate_launch_description():
    """The entry point of `ros2 launch`."""
    return demo_launch("labyrinth")
