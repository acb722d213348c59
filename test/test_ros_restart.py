"""An alarm, the adaptation and a new calibration outlive a server, and go to nobody else."""

import signal
from pathlib import Path

import numpy as np
import pytest
import rclpy
from conftest import PUCK, TEST
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.parameter import Parameter

from capture_ros import msg, srv
from capture_ros.nodes.main import node_class
from capture_ros.regions import save_regions

LOOP = TEST / "data/format_1/closed_loop"
STATE, STILL = [0.5, 0.3, 0, 0], [0, 0]


class Server:
    """A server in the tests' own process, which starts at once, and a robot that has changed."""

    def __init__(self, stack, name, task, fitted):
        self.stack, self.name, self.node = stack, name, None
        self.parameters = {"task": task, "fitted": fitted}
        self.states = stack.node.create_publisher(msg.State, "state", 1000)
        self.reports = stack.watch(msg.Coverage, "coverage")
        self.episodes = 0

    def start(self, namespace=None, **changed):
        """Start it, or start it again."""
        self.stop()
        given = [Parameter(key, value=str(one)) for key, one in (self.parameters | changed).items()]
        namespace = namespace or self.stack.namespace
        self.node = node_class(self.name)(namespace=namespace, parameter_overrides=given)
        self.stack.executor.add_node(self.node)

    def stop(self):
        if self.node:
            self.stack.executor.remove_node(self.node)
            self.node.destroy_node()
            self.node = None

    def status(self, name="coverage"):
        return self.node.health.statuses[name]()

    def drift(self, episodes):
        """The robot coasts, and is thrown about."""
        rng = np.random.default_rng(0)
        self.stack.until(self.states.get_subscription_count)
        for episode in range(self.episodes, self.episodes + episodes):
            for step in range(8):
                state, applied = [0.05 * step, 1.0], []
                if self.name == "region_server":
                    state, applied = [*rng.normal(STATE[:2], 0.01), 0.0, 0.0], [0.0, 0.0]
                self.states.publish(
                    msg.State(episode=episode, step=step, state=state, applied=applied)
                )
                for _ in range(3):
                    self.stack.executor.spin_once(timeout_sec=0)
        self.episodes += episodes

    def raise_alarm(self):
        self.reports.clear()
        self.stack.until(lambda: self.drift(1) or self._has_alarmed())

    def _has_alarmed(self):
        """An earlier server's reports may still be on their way."""
        is_own = not self.node or self.node.tracker.monitor.alarms
        return is_own and self.reports and self.reports[-1].alarms

    def load(self, path):
        assert self.stack.call(srv.Load, f"{self.name}/load", path=str(path)).ok


@pytest.fixture
def state_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / "state"


@pytest.fixture(params=["region_server", "trajectory_checker"])
def server(request, new_stack, puck_files, puck_regions, state_home):
    """In alarm. `other` is another fit for its task."""
    if request.param == "region_server":
        server = Server(new_stack(None), request.param, PUCK, puck_files[1])
        save_regions(other := state_home.with_name("other.npz"), puck_regions.at_alpha(0.2))
    else:
        server = Server(new_stack(None), request.param, LOOP / "task.yaml", LOOP / "spectral.npz")
        other = LOOP / "published.npz"
    server.other = other
    server.start()
    server.first = server.node.calibration
    server.raise_alarm()
    yield server
    server.stop()


def is_nominal(server):
    return server.status().level == DiagnosticStatus.OK


def test_an_alarm_belongs_to_one_node_and_fit_until_a_load(server):
    server.start(namespace="/another_robot")
    assert is_nominal(server)
    server.start(fitted=server.other)
    assert is_nominal(server)
    other = server.node.calibration
    server.start(alpha=0.15)
    assert server.status().level == DiagnosticStatus.ERROR
    server.start()
    assert server.node.calibration.startswith(f"{server.first}+")
    for fitted, name in ((server.other, other), (server.parameters["fitted"], server.first)):
        server.load(fitted)
        server.start()
        assert is_nominal(server) and server.node.calibration == name


def test_the_adaptation_goes_on_where_it_stopped(server):
    def width():
        if server.name == "region_server":
            return server.stack.query(STATE, STILL).region.thresholds[0]
        band = server.stack.call(srv.CheckTrajectory, f"{server.name}/check", state=[0.2, 1.0]).band
        return band.upper[-1] - band.lower[-1]

    server.drift(3)
    for _ in range(50):  # what is still on its way
        server.stack.executor.spin_once(timeout_sec=0)
    adapted = width()
    server.start()
    assert width() == adapted
    server.load(server.parameters["fitted"])
    assert width() < adapted / 1.5


def test_a_damaged_state_is_an_alarm(server, state_home):
    for pattern in ("*.monitor", "*.npz"):
        server.stop()
        (path,) = state_home.rglob(pattern)
        path.write_bytes(path.read_bytes()[:200])
        server.start()
        assert server.status().level == DiagnosticStatus.ERROR
        assert "damaged" in server.status("saved state").message
        server.load(server.other)
        assert is_nominal(server) and server.status("saved state").level == DiagnosticStatus.OK


def test_a_home_that_cannot_be_written_loses_no_alarm(server, state_home, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path(server.other, "not a folder")))
    server.start()
    server.raise_alarm()
    server.start()
    assert server.status().level == DiagnosticStatus.ERROR
    server.stack.until(lambda: server.status("saved state").level == DiagnosticStatus.WARN)
    monkeypatch.setattr("tempfile.tempdir", str(server.other))
    server.start()
    server.stack.until(lambda: server.status("saved state").level == DiagnosticStatus.ERROR)


def test_a_new_simulated_run_starts_afresh(server, state_home):
    for same_run in (True, False):
        plant = rclpy.create_node("plant", namespace=server.stack.namespace)
        plant.create_publisher(msg.State, "state", 1)
        if same_run:
            server.stack.until(lambda: any(state_home.rglob("plants")))
        server.start()
        assert is_nominal(server) != same_run
        plant.destroy_node()


def test_kill_9_keeps_the_widened_regions_and_then_the_recalibration(new_stack, puck_files):
    stack = new_stack(None)
    server = Server(stack, "region_server", PUCK, puck_files[1])

    def answer_after_kill():
        stack.stop("region_server", signal.SIGKILL)
        stack.start("region_server", **server.parameters)
        return stack.query(STATE, STILL).region

    stack.start("region_server", **server.parameters)
    fitted = stack.query(STATE, STILL).region
    server.raise_alarm()
    restored = answer_after_kill()
    assert restored.calibration.startswith(f"{fitted.calibration}+")
    assert restored.thresholds[0] > 1.5 * fitted.thresholds[0]
    server.reports.clear()
    stack.until(lambda: server.drift(1) or len(server.reports) > 110)
    assert server.reports[0].standing == "alarm"
    fresh = stack.call(srv.Recalibrate, "region_server/recalibrate", steps=100)
    assert fresh.ok and answer_after_kill().calibration == fresh.calibration != fitted.calibration
