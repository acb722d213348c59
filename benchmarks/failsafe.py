"""The shield and the planner as real processes, on a mock rover: stops, latency, rate and memory.

stops    For each failure, the periods from its being detectable until the robot has the stop.
latency  From a command's being published on cmd_vel_in until the robot has it.
planner  Its rate on one core, at a period of 0.05 s.
"""

import argparse
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped

from benchmarks._common import parser, run_parts
from benchmarks._mock_rover import MockRover, fitted_rover
from benchmarks._nodes import Stack
from capture_ros import msg
from capture_ros.runtime.settings import ShieldNodeSettings
from capture_ros.sim.course import Course

_PERIOD = 0.1
_SPEED = 0.3
_DEFAULTS = ShieldNodeSettings(task="")
_CORRIDOR = Course(boxes=[(-5, 1.5, 500, 1.6), (-5, -1.6, 500, -1.5)])
_QUIET = ("--log-level", "fatal")
_FOLDER = tempfile.TemporaryDirectory()
# The node, with a check that raises after SIGUSR1, or else once hangs after SIGUSR2.
_BREAKABLE = """
import signal, time
from capture_ros.nodes.main import main
from capture_ros.runtime import Shield

def sabotage(act):
    step = Shield.step
    def broken(*arguments):
        Shield.step = step
        act()
        return step(*arguments)
    Shield.step = broken

signal.signal(signal.SIGUSR1, lambda *_: sabotage(lambda: 1 / 0))
signal.signal(signal.SIGUSR2, lambda *_: sabotage(lambda: time.sleep(0.4)))
main("shield")
"""


@cache
def _parameters(period: float, seed: int) -> dict[str, Path]:
    return fitted_rover(Path(_FOLDER.name), period, seed)


class _Rig:
    """A mock rover that a controller drives along a corridor, once a period."""

    def __init__(self, stack: Stack, seed: int) -> None:
        self.stack = stack
        self.rover = MockRover(stack.node, _CORRIDOR, beams=1080)
        self.rng = np.random.default_rng(seed)
        self.speed: float | None = _SPEED
        self.sent = 0.0
        self._publisher = stack.node.create_publisher(TwistStamped, "cmd_vel_in", 1)
        stack.node.create_timer(_PERIOD, self.send)

    def send(self) -> None:
        if self.speed is not None:
            message = TwistStamped()
            message.twist.linear.x = self.speed
            self.sent = time.monotonic()
            self._publisher.publish(message)

    def until(self, condition: Callable[[], object]) -> None:
        self.stack.spin(120, condition)
        assert condition()

    def resume(self) -> None:
        """Mend any failure, and drive on until a random phase of the period."""
        self.rover.edits.clear()
        self.speed = _SPEED
        self.until(lambda: self.rover.action[0] > 0)
        self.stack.spin(_PERIOD * (1 + self.rng.random()))
        self.until(lambda: self.rover.action[0] > 0)

    def stop_time(self) -> float:
        """When the next stop came."""
        first = len(self.rover.commands)

        def stops() -> list[float]:
            return [when for when, *action in self.rover.commands[first:] if not any(action)]

        self.until(stops)
        return stops()[0]


@contextmanager
def _rig(seed: int) -> Iterator[_Rig]:
    with closing(Stack()) as stack:
        yield _Rig(stack, seed)


def _silence(topic: str) -> Callable[[_Rig], float]:
    def trial(rig: _Rig) -> float:
        rig.rover.edits[topic] = lambda message: None
        return rig.stop_time() - rig.rover.published[topic] - _DEFAULTS.timeout

    return trial


def _spoil(topic: str, edit: Callable[[Any], None]) -> Callable[[_Rig], float]:
    def trial(rig: _Rig) -> float:
        times = []

        def spoilt(message: Any) -> Any:
            edit(message)
            times.append(time.monotonic())
            return message

        rig.rover.edits[topic] = spoilt
        return rig.stop_time() - times[0]

    return trial


def _silent_controller(rig: _Rig) -> float:
    rig.speed = None
    return rig.stop_time() - rig.sent - _DEFAULTS.input_timeout


def _invalid_command(rig: _Rig) -> float:
    rig.speed = math.nan
    rig.send()
    sent = rig.sent
    return rig.stop_time() - sent


def _signalled(number: int) -> Callable[[_Rig], float]:
    def trial(rig: _Rig) -> float:
        sent = time.monotonic()
        rig.stack.processes["shield"].send_signal(number)
        return rig.stop_time() - sent

    return trial


def _hang(rig: _Rig) -> float:
    """It is detectable when the next decision is due."""
    rig.stack.processes["shield"].send_signal(signal.SIGUSR2)
    stopped = rig.stop_time()
    last = max(when for when, drive, _ in rig.rover.commands if drive and when < stopped)
    rig.stack.spin(0.4)
    return stopped - last - _PERIOD


_PASSING = {
    "stale odometry": _silence("odom"),
    "stale scan": _silence("scan"),
    "silent controller": _silent_controller,
    "invalid odometry": _spoil("odom", lambda one: setattr(one.twist.twist.linear, "x", math.nan)),
    "invalid scan": _spoil("scan", lambda one: setattr(one, "ranges", [])),
    "invalid command": _invalid_command,
    "missing transform": _spoil("scan", lambda one: setattr(one.header, "frame_id", "laser")),
    "unbounded tube": _spoil("odom", lambda one: setattr(one.twist.twist.linear, "x", 30.0)),
    "exception": _signalled(signal.SIGUSR1),
    "hang": _hang,
}
# After each of these, the node must be started again.
_LASTING = {
    "SIGINT": _signalled(signal.SIGINT),
    "SIGTERM": _signalled(signal.SIGTERM),
}


def stops(options: argparse.Namespace) -> list[dict[str, Any]]:
    """Each failure's periods from being detectable to the stop."""
    delays: dict[str, list[float]] = {name: [] for name in _PASSING | _LASTING}
    parameters = _parameters(_PERIOD, options.seed)
    with _rig(options.seed) as rig:

        def run(name: str, trial: Callable[[_Rig], float]) -> None:
            if "shield" not in rig.stack.processes:
                rig.stack.start(
                    "shield", *_QUIET, prefix=(sys.executable, "-c", _BREAKABLE), **parameters
                )
            rig.resume()
            delays[name].append(trial(rig) / _PERIOD)

        for name, trial in [*_PASSING.items()] * options.trials:
            run(name, trial)
        for name, trial in [*_LASTING.items()] * options.restarts:
            run(name, trial)
            rig.stack.stop("shield")
            rig.stack.spin(_PERIOD)
    return [
        {"failure": name, "trials": len(own), "median": float(np.median(own)), "most": max(own)}
        for name, own in delays.items()
    ]


def latency(options: argparse.Namespace) -> dict[str, float]:
    """Milliseconds from each command to the robot, with 1,080 beams; and the shield's memory."""
    with _rig(options.seed) as rig:
        rig.stack.start("shield", *_QUIET, **_parameters(_PERIOD, options.seed))
        rig.resume()
        delays = []
        for speed in rig.rng.uniform(0.2, 0.4, 200).tolist():
            rig.stack.spin(rig.rng.uniform(0, _PERIOD / 2))
            rig.speed = speed
            rig.send()
            sent = rig.sent
            rig.until(lambda: rig.rover.action[0] == rig.speed)
            delays.append(1e3 * (rig.rover.commands[-1][0] - sent))
        return {"commands": len(delays), **_spread(delays), "MB": rig.stack.megabytes("shield")}


def planner(options: argparse.Namespace) -> dict[str, float]:
    """Its plans each second, their milliseconds and its memory, among posts for ten seconds."""
    rng = np.random.default_rng(options.seed)
    posts = np.column_stack([np.arange(2, 14), rng.uniform(-1, 1, 12), np.full(12, 0.1)])
    with closing(Stack()) as stack:
        rover = MockRover(stack.node, Course(posts, _CORRIDOR.boxes), beams=1080)
        decisions: list[Any] = []
        stack.node.create_subscription(msg.Decision, "planner/decision", decisions.append, 100)
        goals = stack.node.create_publisher(PoseStamped, "goal_pose", 1)
        parameters = _parameters(0.05, options.seed)
        stack.start("shield", *_QUIET, **parameters)
        one_core = ("taskset", "-c", str(max(os.sched_getaffinity(0))), sys.executable, "-m")
        stack.start("planner", *_QUIET, prefix=one_core, **parameters)
        stack.spin(120, lambda: decisions and decisions[-1].verdict == "idle")
        goal = PoseStamped()
        goal.pose.position.x = 15.0
        goals.publish(goal)
        stack.spin(120, lambda: rover.action[0] > 0)
        decisions.clear()
        began = time.monotonic()
        stack.spin(10)
        plans = [one.work_ms for one in decisions if one.verdict not in ("idle", "fault")]
        return {
            "Hz": len(plans) / (time.monotonic() - began),
            **_spread(plans),
            "metres": float(rover.state[0]),
            "MB": stack.megabytes("planner"),
        }


def _spread(milliseconds: list[float]) -> dict[str, float]:
    median, p99 = np.percentile(milliseconds, [50, 99]).tolist()
    return {"median ms": median, "p99 ms": p99}


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--trials", type=int, default=5, help="of each failure that passes")
    line.add_argument("--restarts", type=int, default=3, help="trials of each one that lasts")
    run_parts(line, [stops, latency, planner])
