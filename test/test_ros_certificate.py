"""Nodes say whether they run what a certificate tested."""

import os

from conftest import PUCK
from rclpy.parameter import Parameter

from capture_ros.certify import certify_outcomes, save_certificate
from capture_ros.files.params_file import read_params
from capture_ros.nodes.health import OK, WARN
from capture_ros.nodes.main import node_class
from capture_ros.nodes.simulation.compose import as_overrides
from capture_ros.nodes.spinning import ros_executor, spin_once


def test_a_node_is_certified_only_while_it_runs_what_was_tested(tmp_path, puck_files):
    runs = {"outcome": ["success"] * 20}
    certificate = certify_outcomes(
        PUCK.with_name("goal.yaml"), runs, 0.2, fitted=str(puck_files[1])
    )
    save_certificate(tmp_path / "p.yaml", certificate)
    parameters = read_params([tmp_path / "p.yaml"])
    with ros_executor([]) as executor:

        def start(name, suffix="", **changes):
            overrides = as_overrides(parameters[name] | changes)
            node = node_class(name)(
                namespace=f"/certified_{os.getpid()}{suffix}", parameter_overrides=overrides
            )
            executor.add_node(node)
            return node

        def standing(node):
            return node.health.statuses["certificate"]()[:2]

        def follow():
            for _ in range(2000):
                if planner.calibration == server.calibration:
                    break
                spin_once(executor)

        planner = start("planner")
        assert standing(planner) == (WARN, "Not certified: it has no calibration yet")
        server = start("region_server")
        follow()
        assert standing(planner) == standing(server) == (OK, certificate.claim())
        server.set_parameters([Parameter("alpha", value=0.3)])
        follow()
        assert "alpha is 0.3" in standing(server)[1]
        assert standing(planner) == (
            WARN,
            "Not certified: the calibration of regions is not the one tested",
        )
        server.set_parameters([Parameter("alpha", value=0.0)])
        assert standing(server)[0] == OK
        server.tracker.monitor.declare_alarm()
        assert "an alarm" in standing(server)[1]
        assert "samples is 64, and 512 was tested" in standing(start("planner", "b", samples=64))[1]
        assert "no certificate" in standing(start("planner", "c", certificate=""))[1]
