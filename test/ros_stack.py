"""Nodes as separate processes, and a node that watches them."""

import itertools
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import rclpy
from conftest import SMALL_MAZE
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter

from capture_ros import srv
from capture_ros.files.params_file import CONFIG

NODES = ("plant", "predictor", "region_server", "planner")
_NUMBERS = itertools.count()


def coordinates(marker):
    return np.array([(point.x, point.y, point.z) for point in marker.points])


class Stack:
    def __init__(self, folder, demo="labyrinth"):
        self.folder, self.demo = folder, demo
        self.namespace = f"/stack_{os.getpid()}_{next(_NUMBERS)}"  # workers may share a domain
        self.processes, self._logs = {}, {}
        self.node = rclpy.create_node("watcher", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.client = self.node.create_client(srv.QueryRegion, "region_server/query")
        self._clients = {"region_server/query": self.client}

    def start(self, *names, **parameters):
        if self.demo == "labyrinth" and "task" not in parameters:
            parameters.setdefault("maze", SMALL_MAZE)
        arguments = ["--ros-args", "-r", f"__ns:={self.namespace}"]
        arguments += ["--params-file", str(CONFIG / f"{self.demo}.yaml")] if self.demo else []
        for name in names:
            own = [part for key in parameters for part in ("-p", f"{key}:={parameters[key]}")]
            self.run(name, [sys.executable, "-m", "capture_ros.nodes.main", name, *arguments, *own])

    def run(self, name, command):
        self._logs[name] = self.folder / f"{self.namespace[1:]}_{name}.log"
        with self._logs[name].open("w") as log:
            self.processes[name] = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True
            )

    def output(self, name):
        return self._logs[name].read_text()

    def watch(self, form, topic, qos=2000):
        received = []
        self.node.create_subscription(form, topic, received.append, qos)
        return received

    def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, {name: self.output(name) for name in self._logs}
            self.executor.spin_once(timeout_sec=0.02)

    def result(self, future):
        self.until(future.done)
        return future.result()

    def query(self, state, action, **more):
        fields = {"state": [*map(float, state)], "action": [*map(float, action)], **more}
        return self.call(srv.QueryRegion, "region_server/query", **fields)

    def call(self, form, name, **fields):
        if name not in self._clients:
            self._clients[name] = self.node.create_client(form, name)
        for _ in range(20):  # DDS may drop a reply while it is still matching a new server
            self.until(self._clients[name].service_is_ready)
            future = self._clients[name].call_async(form.Request(**fields))
            self.executor.spin_until_future_complete(future, timeout_sec=3)
            if future.done():
                return future.result()
        raise TimeoutError(f"{name} did not answer")

    def set_alpha(self, name, value):
        parameters = [Parameter("alpha", value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{name}/set_parameters", parameters=parameters).results[0]

    def statuses(self):
        """The latest diagnostics of this stack by name, kept up to date."""
        found, prefix = {}, f"{self.namespace}/"

        def note(array):
            found.update(
                {
                    one.name[len(prefix) :]: one
                    for one in array.status
                    if one.name.startswith(prefix)
                }
            )

        self.node.create_subscription(DiagnosticArray, "/diagnostics", note, 100)
        return found

    def stop(self, name, number=signal.SIGINT):
        self.processes[name].send_signal(number)
        return self.processes[name].wait(60)

    def leftovers(self, name):
        """The living processes that a node started."""
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, _, session = path.read_text().rpartition(")")[2].split()[:4]
                found += [path] * (state != "Z" and int(session) == self.processes[name].pid)
        return found

    def close(self):
        for process in self.processes.values():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
        try:
            for process in self.processes.values():
                process.wait(60)
        finally:
            for process in self.processes.values():
                process.kill()
            self.node.destroy_node()
        for name in self._logs:
            assert "Traceback" not in self.output(name), self.output(name)
