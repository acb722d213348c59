"""Coverage of the regions that a region_server publishes while a bag is played to it, late.

Each region is judged at its own stamp, against the offline check of the same rows. The offline
regions are given the later commands, and the live ones are not.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.time import Time
from rosbags.highlevel import AnyReader
from rosgraph_msgs.msg import Clock

from benchmarks._common import parser, report
from benchmarks._nodes import Stack
from capture_ros import msg
from capture_ros.arrays import Array
from capture_ros.files.clocks import to_stamp
from capture_ros.files.log_files import read_logs
from capture_ros.files.logs import Log
from capture_ros.files.samples import nanoseconds
from capture_ros.nodes import convert
from capture_ros.regions import RegionPredictor, fit_regions, save_regions
from capture_ros.tasks import load_task

_ROVER = Path(__file__).parents[1] / "examples/rover"
_FORMS = {"/odom": Odometry, "/cmd_vel": TwistStamped, "/clock": Clock}
_CLOCK_TICK = 20_000_000  # nanoseconds
# The least and the most seconds by which each topic is late.
_DELAYS = {
    "none": {},
    "odometry": {"/odom": (0.2, 0.2)},
    "commands": {"/cmd_vel": (0.2, 0.2)},
    "odometry_jitter": {"/odom": (0, 0.2)},
    "commands_jitter": {"/cmd_vel": (0, 0.2)},
    "both_jitter": {"/odom": (0, 0.2), "/cmd_vel": (0, 0.2)},
}


class Event(NamedTuple):
    """A message's `data` on a `topic`, at a `time` in nanoseconds."""

    time: int
    topic: str
    data: bytes


def record(folder: Path, seed: int) -> Path:
    """The tutorial's bag, in a new `folder`."""
    subprocess.run([sys.executable, _ROVER / "make_bag.py", folder, str(seed)], check=True)
    return folder


def recorded(bag: Path, seconds: float) -> list[Event]:
    """The first `seconds` of a `bag`."""
    with AnyReader([bag]) as reader:
        messages = reader.messages(stop=reader.start_time + to_stamp(seconds))
        return [Event(at, connection.topic, bytes(data)) for connection, at, data in messages]


def delayed(events: list[Event], delays: dict[str, Any], rng: np.random.Generator) -> list[Event]:
    """The `events` as they arrive. Each topic keeps its order, as it does in DDS."""
    last = dict.fromkeys(_FORMS, 0)
    late = []
    for event in events:
        arrival = event.time + to_stamp(rng.uniform(*delays.get(event.topic, (0, 0))))
        last[event.topic] = max(last[event.topic], arrival)
        late.append(event._replace(time=last[event.topic]))
    return late


def play(stack: Stack, events: list[Event], speed: float, with_clock: bool) -> None:
    """Publish the `events` at their times, so many times as fast, and `with_clock` or not."""
    if with_clock:
        ticks = range(events[0].time, events[-1].time, _CLOCK_TICK)
        clocks = [Clock(clock=Time(nanoseconds=tick).to_msg()) for tick in ticks]
        data = map(serialize_message, clocks)
        events = [
            Event(tick, "/clock", one) for tick, one in zip(ticks, data, strict=True)
        ] + events
    publishers = {
        topic: stack.node.create_publisher(form, topic[1:], 100) for topic, form in _FORMS.items()
    }
    stack.node.create_timer(0.001, lambda: None)  # so that no spin waits longer
    stack.spin(
        180, lambda: all(publishers[one].get_subscription_count() for one in ("/odom", "/cmd_vel"))
    )
    stack.spin(1)
    events = sorted(events, key=lambda event: event.time)
    began = time.monotonic()
    for event in events:
        stack.spin(began + (event.time - events[0].time) / 1e9 / speed - time.monotonic())
        publishers[event.topic].publish(event.data)
    stack.spin(2)


def served(fitted: Path, events: list[Event], options: argparse.Namespace) -> tuple[list[Any], int]:
    """The regions that a server publishes while the `events` are played, and its steps in alarm."""
    with closing(Stack()) as stack:
        regions, reports = [], []
        stack.node.create_subscription(msg.PredictionRegions, "regions", regions.append, 1000)
        stack.node.create_subscription(msg.Coverage, "coverage", reports.append, 1000, raw=True)
        remaps = [part for topic in _FORMS for part in ("-r", f"{topic}:={topic[1:]}")]
        task = _ROVER / "task.yaml"
        stack.start("region_server", *remaps, task=task, fitted=fitted, use_sim_time=options.clock)
        play(stack, events, options.speed, options.clock)
    if not regions:
        sys.exit("The server published no region; its own messages are above")
    standings = [deserialize_message(one, msg.Coverage).standing for one in reports]
    return regions, standings.count("alarm")


def compared(
    predictor: RegionPredictor, log: Log, start: int, published: list[Any]
) -> list[dict[str, Any]]:
    """For each step ahead, the coverage of the `published` regions and of the offline ones.

    The `log` is one run, whose first row is at the time `start`.
    """
    system = predictor.system
    steps = predictor.calibration.steps
    period = to_stamp(system.spec.period)
    positions = log.states[:, system.axes]
    times = period * np.arange(len(positions))

    def is_covered(region: msg.PredictionRegion) -> bool:
        at = nanoseconds(region.header.stamp) - start
        position = [np.interp(at, times, axis) for axis in positions.T]
        return bool(convert.region(region).contains([position])[0])

    live = np.array([[is_covered(region) for region in one.regions] for one in published])
    rows = np.array([round((nanoseconds(one.header.stamp) - start) / period) for one in published])
    windows = rows[:, None] + np.arange(steps)
    batch = predictor.predict(log.states[rows], log.actions[windows])
    offline: Array = batch.contains(positions[windows + 1].transpose(1, 2, 0))[0].T
    return [
        {
            "ahead": step + 1,
            "regions": len(rows),
            "live": float(live[:, step].mean()),
            "offline": float(offline[:, step].mean()),
        }
        for step in range(steps)
    ]


def measure(folder: Path, options: argparse.Namespace) -> list[dict[str, Any]]:
    """A row for each kind of delay and each step ahead. Files go in `folder`."""
    rng = np.random.default_rng(options.seed)
    task = load_task(_ROVER / "task.yaml")
    predictor = fit_regions(task.system, record(folder / "fit", options.seed), rng)
    save_regions(fitted := folder / "rover.npz", predictor)
    bag = record(folder / "played", options.seed + 1)
    log = read_logs(bag, task.spec)
    events = recorded(bag, options.seconds)
    rows = []
    for name in options.delays:
        os.environ["XDG_STATE_HOME"] = str(folder / name)  # so that no alarm outlives its server
        regions, alarmed = served(fitted, delayed(events, _DELAYS[name], rng), options)
        for row in compared(predictor, log, events[0].time, regions):
            rows.append({"late": name, **row, "steps_in_alarm": alarmed})
    return rows


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--seconds", type=float, default=300, help="of the bag; under 1,200")
    line.add_argument("--speed", type=float, default=4, help="times real time")
    line.add_argument("--delays", nargs="+", choices=_DELAYS, default=[*_DELAYS])
    line.add_argument("--clock", action="store_true", help="publish /clock, and use_sim_time")
    options = line.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report({"rows": measure(Path(scratch), options), "seed": options.seed}, options.json)
