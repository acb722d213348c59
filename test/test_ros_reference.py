"""docs/reference.md against what the nodes really offer, in both directions."""

import os
import re
from collections import defaultdict

import pytest
from conftest import SMALL_MAZE, TEST
from rclpy.action import ActionServer
from rclpy.parameter import Parameter

from capture_ros.nodes.main import node_class
from capture_ros.nodes.spinning import ros_executor
from capture_ros.runtime.settings import NODE_SETTINGS

FLYING = {"roa_verifier", "trajectory_checker", "navigator"}


def table(heading):
    """The rows under a heading, with the names in each cell."""
    section = (TEST.parent / "docs/reference.md").read_text().split(f"## {heading}\n")[1]
    rows = re.findall(r"(?m)^\| (`.*) \|$", section.split("\n##")[0])
    return [[set(re.findall(r"`([^`]+)`", cell)) for cell in row.split(" | ")] for row in rows]


def documented(heading, column):
    return {(*row[0], *row[1]): row[column] for row in table(heading) if row[column]}


@pytest.fixture(scope="module")
def offered(marble_regions):
    found = defaultdict(lambda: defaultdict(set))

    def note(role, name, form, node):
        package = form.__module__.partition(".")[0]
        if package not in ("rcl_interfaces", "type_description_interfaces"):
            label = f"{package}/{form.__name__}".removeprefix("capture_ros/")
            found[role][re.sub(r"^/reference_\w+/", "", name).replace("~", node), label].add(node)

    with ros_executor([]) as executor:
        for name in NODE_SETTINGS:
            given = (
                {"task": "quadrotor"}
                if name in FLYING
                else {"task": "labyrinth", "maze": str(SMALL_MAZE)}
            )
            overrides = [Parameter(key, value=value) for key, value in given.items()]
            overrides.append(Parameter("use_sim_time", value=name == "plant"))
            namespace = f"/reference_{os.getpid()}_{name}"  # one namespace has one commander
            node = node_class(name)(namespace=namespace, parameter_overrides=overrides)
            executor.add_node(node)
            for role in ("publishers", "subscriptions"):
                for one in getattr(node, role):
                    note(role, one.topic_name, one.msg_type, name)
            for role in ("services", "clients"):
                for one in getattr(node, role):
                    note(role, one.srv_name, one.srv_type, name)
            for one in (one for one in node.waitables if isinstance(one, ActionServer)):
                note("services", f"{name}/reach_goal", one.action_type, name)
    found["subscriptions"].pop(("/clock", "rosgraph_msgs/Clock"))
    return found


def test_every_topic_has_its_type_and_its_ends(offered):
    assert documented("Topics", 2) == offered["publishers"]
    assert documented("Topics", 3) == offered["subscriptions"]


def test_every_service_has_its_type_and_its_callers(offered):
    assert documented("Services and actions", 0).keys() == offered["services"].keys()
    assert documented("Services and actions", 2) == offered["clients"]


def test_every_node_and_parameter_is_listed():
    assert {name for row in table("Nodes") for name in row[0]} == set(NODE_SETTINGS)
    listed = {(node, *row[0]) for row in table("Parameters") for node in row[1] or NODE_SETTINGS}
    assert listed == {
        (node, key) for node, own in NODE_SETTINGS.items() for key in own.model_fields
    }
