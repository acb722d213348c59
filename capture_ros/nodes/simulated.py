"""Telling one run of a simulated robot from the next."""

import time

from rclpy.node import Node

_PATIENCE = 10.0  # seconds for a plant that was launched with a server to appear


def plants(node: Node) -> set[str]:
    """A name for the process of each simulated plant in the namespace of `node`, if any."""
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name("state"))
    return {bytes(one.endpoint_gid).hex() for one in publishers if one.node_name == "plant"}


def is_new_run(node: Node, earlier: set[str]) -> bool:
    """Whether another plant has replaced the `earlier` ones, in the namespace of `node`."""
    deadline = time.monotonic() + _PATIENCE
    while not (present := plants(node)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(present) and not present & earlier
